<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="5" skipped="1" tests="10" time="4.604">
<testcase classname="tests.test_cart" name="test_adds" time="0.201" />
<testcase classname="tests.test_cart" name="test_flaky" time="0.111"><failure message="AssertionError: first try&#10;assert 0"></failure></testcase>
<testcase classname="tests.test_cart" name="test_fails_twice" time="0.103"><failure message="AssertionError: call&#10;assert 0"></failure></testcase>
<testcase classname="tests.test_cart" name="test_broken" time="0.105"><failure message="AssertionError: always&#10;assert 0"></failure></testcase>
<testcase classname="tests.test_cart.TestTax" name="test_mails[a@b.c]" time="0.106" />
<testcase classname="tests.test_cart" name="test_fails_twice" time="0.101"><error message="failed on teardown with &quot;RuntimeError: teardown&quot;"></error></testcase>
<testcase classname="tests.test_cart" name="test_skipped" time="0.001"><skipped type="pytest.skip" message="unconditional skip">/home/runner/work/shop/shop/tests/test_cart.py:19: unconditional skip</skipped></testcase>
<testcase classname="tests.test_cart" name="test_parts" time="0.424"><failure message="assert 0"></failure><failure message="contains 1 failed subtest"></failure></testcase></testsuite></testsuites>
