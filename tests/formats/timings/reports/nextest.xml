<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="4" failures="1" errors="0" time="0.600">
    <testsuite name="shop" tests="3" disabled="0" errors="0" failures="1">
        <testcase name="tests::flaky" classname="shop" time="0.112">
            <flakyFailure time="0.274" message="thread &apos;tests::flaky&apos; (742) panicked at src/lib.rs:4:82" type="test failure with exit code 101"></flakyFailure>
        </testcase>
        <testcase name="tests::broken" classname="shop" time="0.267">
            <failure message="thread &apos;tests::broken&apos; (741) panicked at src/lib.rs:5:36" type="test failure with exit code 101"></failure>
            <rerunFailure time="0.253" message="thread &apos;tests::broken&apos; (745) panicked at src/lib.rs:5:36" type="test failure with exit code 101"></rerunFailure>
        </testcase>
        <testcase name="tests::test_adds" classname="shop" time="0.211">
        </testcase>
    </testsuite>
    <testsuite name="shop::cart_test" tests="1" disabled="0" errors="0" failures="0">
        <testcase name="test_pays" classname="shop::cart_test" time="0.009">
        </testcase>
    </testsuite>
</testsuites>
