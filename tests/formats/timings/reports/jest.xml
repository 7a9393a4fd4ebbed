<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="8" failures="2" errors="0" time="2.569">
  <testsuite name="cart" errors="0" failures="2" skipped="1" time="2.172" tests="7">
    <testcase classname="cart adds" name="cart adds" time="0.204">
    </testcase>
    <testcase classname="cart flaky" name="cart flaky" time="0.107">
    </testcase>
    <testcase classname="cart broken" name="cart broken" time="0.103">
      <failure>Error: always
</failure>
    </testcase>
    <testcase classname="cart skipped" name="cart skipped" time="0">
      <skipped/>
    </testcase>
    <testcase classname="cart twin" name="cart twin" time="0.002">
      <failure>Error: one twin
</failure>
    </testcase>
    <testcase classname="cart twin" name="cart twin" time="0.001">
    </testcase>
    <testcase classname="cart tax rounds" name="cart tax rounds" time="0.102">
    </testcase>
  </testsuite>
  <testsuite name="cart" errors="0" failures="0" skipped="0" time="0.115" tests="1">
    <testcase classname="cart broken" name="cart broken" time="0.002">
    </testcase>
  </testsuite>
</testsuites>
