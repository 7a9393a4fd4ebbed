<testsuites id="" name="" tests="8" failures="0" skipped="2" errors="1" time="11.260922">
<testsuite name="cart.spec.js" hostname="chromium" tests="4" failures="0" skipped="1" time="0.622" errors="1">
<testcase name="cart › adds" classname="cart.spec.js" time="0.203">
</testcase>
<testcase name="cart › flaky" classname="cart.spec.js" time="0.208">
</testcase>
<testcase name="cart › pays" classname="cart.spec.js" time="0.211">
<error message="always" type="Error"></error>
</testcase>
<testcase name="cart › skipped" classname="cart.spec.js">
<skipped>
</skipped>
</testcase>
</testsuite>
<testsuite name="cart.spec.js" hostname="webkit" tests="4" failures="0" skipped="1" time="0.521" errors="0">
<testcase name="cart › adds" classname="cart.spec.js" time="0.208">
</testcase>
<testcase name="cart › flaky" classname="cart.spec.js" time="0.21">
</testcase>
<testcase name="cart › pays" classname="cart.spec.js" time="0.103">
</testcase>
<testcase name="cart › skipped" classname="cart.spec.js">
<skipped>
</skipped>
</testcase>
</testsuite>
</testsuites>
