<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="8" failures="2" errors="0" time="1.883">
  <testsuite name="cart" errors="0" failures="2" skipped="1" time="1.526" tests="7">
    <testcase classname="cart adds" name="cart adds" time="0.205" file="jest/cart.test.js">
    </testcase>
    <testcase classname="cart flaky" name="cart flaky" time="0.107" file="jest/cart.test.js">
    </testcase>
    <testcase classname="cart broken" name="cart broken" time="0.105" file="jest/cart.test.js">
      <failure>Error: always
</failure>
    </testcase>
    <testcase classname="cart skipped" name="cart skipped" time="0" file="jest/cart.test.js">
      <skipped/>
    </testcase>
    <testcase classname="cart twin" name="cart twin" time="0.001" file="jest/cart.test.js">
      <failure>Error: one twin
</failure>
    </testcase>
    <testcase classname="cart twin" name="cart twin" time="0.003" file="jest/cart.test.js">
    </testcase>
    <testcase classname="cart tax rounds" name="cart tax rounds" time="0.102" file="jest/cart.test.js">
    </testcase>
  </testsuite>
  <testsuite name="cart" errors="0" failures="0" skipped="0" time="0.113" tests="1">
    <testcase classname="cart broken" name="cart broken" time="0.005" file="jest/other.test.js">
    </testcase>
  </testsuite>
</testsuites>
