<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="8" failures="2" errors="0" time="1.267900238">
    <testsuite name="cart.test.js" tests="7" failures="2" errors="0" skipped="1" time="1.26044276">
        <testcase classname="cart.test.js" name="cart &gt; adds" time="0.2046232">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; flaky" time="0.225478558">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; broken" time="0.208216045">
            <failure message="[31malways[39m" type="Error"></failure>
            <failure message="[31malways[39m" type="Error"></failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; skipped" time="0">
            <skipped/>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; twin" time="0.000898602">
            <failure message="one twin" type="Error"></failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; twin" time="0.000302947">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; tax &gt; rounds" time="0.109459605">
        </testcase>
    </testsuite>
    <testsuite name="other.test.js" tests="1" failures="0" errors="0" skipped="0" time="0.007457478">
        <testcase classname="other.test.js" name="cart &gt; broken" time="0.002701737">
        </testcase>
    </testsuite>
</testsuites>
