<?xml version="1.0" encoding="UTF-8"?>
<testsuite version="3.0.2" name="shop.CartTest" time="0.772" tests="2" errors="0" skipped="0" failures="1">
  <testcase name="broken" classname="shop.CartTest" time="0.118">
    <failure message="always" type="org.opentest4j.AssertionFailedError"></failure>
    <rerunFailure message="always" type="org.opentest4j.AssertionFailedError"></rerunFailure>
  </testcase>
  <testcase name="adds" classname="shop.CartTest" time="0.202"/>
  <testcase name="flaky" classname="shop.CartTest" time="0.115">
    <flakyFailure message="first try" type="org.opentest4j.AssertionFailedError"></flakyFailure>
  </testcase>
  <testcase name="skipped" classname="shop.CartTest" time="0.0">
    <skipped message="void shop.CartTest.skipped() is @Disabled"/>
  </testcase>
  <testcase name="rounds" classname="shop.CartTest$Tax" time="0.115"/>
</testsuite>
