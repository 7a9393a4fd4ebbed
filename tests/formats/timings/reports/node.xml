<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="cart" time="0.208139" disabled="0" errors="0" tests="3" failures="1" skipped="0">
		<testcase name="adds" time="0.203442" classname="test"/>
		<testcase name="broken" time="0.000660" classname="test" failure="always">
			<failure type="testCodeFailure" message="always"></failure>
		</testcase>
		<testsuite name="tax" time="0.000698" disabled="0" errors="0" tests="1" failures="0" skipped="0">
			<testcase name="broken" time="0.000344" classname="test"/>
		</testsuite>
	</testsuite>
</testsuites>
