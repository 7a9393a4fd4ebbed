<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="0" tests="4" time="2.730">
<testcase classname="tests.test_cart" name="test_adds" time="0.201" />
<testcase classname="tests.test_cart" name="test_adds" time="0.202" />
<testcase classname="tests.test_cart" name="test_flaky" time="0.102"><failure message="AssertionError: first try&#10;assert 0"></failure></testcase>
<testcase classname="tests.test_cart" name="test_flaky" time="0.104" /></testsuite></testsuites>
