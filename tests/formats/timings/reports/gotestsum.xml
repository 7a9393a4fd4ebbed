<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="15" failures="4" errors="0" time="2.850114">
	<testsuite tests="7" failures="4" time="0.105000" name="example.test/shop/cart">
		<testcase classname="example.test/shop/cart" name="TestPay/flaky" time="0.100000">
			<failure message="Failed" type="">=== RUN   TestPay/flaky&#xA;    cart_test.go:7: first try&#xA;    --- FAIL: TestPay/flaky (0.10s)&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/cart" name="TestPay" time="0.300000">
			<failure message="Failed" type="">=== RUN   TestPay&#xA;--- FAIL: TestPay (0.30s)&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/cart" name="TestBroken" time="0.100000">
			<failure message="Failed" type="">=== RUN   TestBroken&#xA;    cart_test.go:10: always&#xA;--- FAIL: TestBroken (0.10s)&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/cart" name="TestBroken" time="0.100000">
			<failure message="Failed" type="">=== RUN   TestBroken&#xA;    cart_test.go:10: always&#xA;--- FAIL: TestBroken (0.10s)&#xA;</failure>
		</testcase>
		<testcase classname="example.test/shop/cart" name="TestPay/cash" time="0.200000"></testcase>
		<testcase classname="example.test/shop/cart" name="TestPay/flaky" time="0.100000"></testcase>
		<testcase classname="example.test/shop/cart" name="TestPay" time="0.100000"></testcase>
	</testsuite>
	<testsuite tests="8" failures="0" time="1.209000" name="example.test/shop/stock">
		<testcase classname="example.test/shop/stock" name="TestSkipped" time="0.000000">
			<skipped message="=== RUN   TestSkipped&#xA;    stock_test.go:13: &#xA;--- SKIP: TestSkipped (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.test/shop/stock" name="TestReserve/one_item" time="0.200000"></testcase>
		<testcase classname="example.test/shop/stock" name="TestReserve/many/a/b" time="0.100000"></testcase>
		<testcase classname="example.test/shop/stock" name="TestReserve/many" time="0.100000"></testcase>
		<testcase classname="example.test/shop/stock" name="TestReserve" time="0.400000"></testcase>
		<testcase classname="example.test/shop/stock" name="TestSideBySide/b" time="0.300000"></testcase>
		<testcase classname="example.test/shop/stock" name="TestSideBySide/a" time="0.300000"></testcase>
		<testcase classname="example.test/shop/stock" name="TestSideBySide" time="0.000000"></testcase>
	</testsuite>
</testsuites>
