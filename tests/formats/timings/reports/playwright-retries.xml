<testsuites id="" name="" tests="4" failures="0" skipped="1" errors="1" time="5.854833999999999">
<testsuite name="cart.spec.js" hostname="chromium" tests="4" failures="0" skipped="1" time="0.624" errors="1">
<testcase name="cart › adds" classname="cart.spec.js" time="0.207">
</testcase>
<testcase name="cart › flaky" classname="cart.spec.js" time="0.103">
<flakyError message="first try" type="Error" time="0.103"></flakyError>
</testcase>
<testcase name="cart › pays" classname="cart.spec.js" time="0.104">
<rerunError message="always" type="Error" time="0.107"></rerunError>
<error message="always" type="Error"></error>
</testcase>
<testcase name="cart › skipped" classname="cart.spec.js">
<skipped>
</skipped>
</testcase>
</testsuite>
</testsuites>
