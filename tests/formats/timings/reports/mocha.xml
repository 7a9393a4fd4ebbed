<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="Mocha Tests" time="1.235" tests="8" failures="2" skipped="1">
  <testsuite name="Root Suite" tests="0" time="0.000" failures="0">
  </testsuite>
  <testsuite name="cart" tests="6" file="/home/runner/work/shop/shop/cart.test.js" time="0.000" failures="2">
    <testcase name="cart adds" time="0.206" classname="adds">
    </testcase>
    <testcase name="cart flaky" time="0.103" classname="flaky">
    </testcase>
    <testcase name="cart broken" time="0.101" classname="broken">
      <failure message="[31malways[39m" type="Error"></failure>
    </testcase>
    <testcase name="cart twin" time="0.000" classname="twin">
      <failure message="one twin" type="Error"></failure>
    </testcase>
    <testcase name="cart twin" time="0.000" classname="twin">
    </testcase>
  </testsuite>
  <testsuite name="tax" tests="1" file="/home/runner/work/shop/shop/cart.test.js" time="0.101" failures="0">
    <testcase name="cart tax rounds" time="0.100" classname="rounds">
    </testcase>
  </testsuite>
  <testsuite name="cart" tests="1" file="/home/runner/work/shop/shop/other.test.js" time="0.001" failures="0">
    <testcase name="cart broken" time="0.000" classname="broken">
    </testcase>
  </testsuite>
</testsuites>
