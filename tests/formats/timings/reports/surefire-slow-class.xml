<?xml version="1.0" encoding="UTF-8"?>
<testsuite version="3.0.2" name="shop.StockTest" time="1.822" tests="1" errors="0" skipped="0" failures="0">
  <testcase name="counts" classname="shop.StockTest" time="0.396"/>
  <testcase name="flaky" classname="shop.StockTest" time="0.31">
    <flakyFailure message="first try" type="org.opentest4j.AssertionFailedError"></flakyFailure>
  </testcase>
</testsuite>
