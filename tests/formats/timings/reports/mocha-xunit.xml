<testsuite name="Mocha Tests" tests="8" failures="0" errors="2" skipped="1" time="1.241">
<testcase classname="cart" name="adds" file="/home/runner/work/shop/shop/cart.test.js" time="0.203"/>
<testcase classname="cart" name="flaky" file="/home/runner/work/shop/shop/cart.test.js" time="0.101"/>
<testcase classname="cart" name="broken" file="/home/runner/work/shop/shop/cart.test.js" time="0.105"><failure>always
Error: always
</failure></testcase>
<testcase classname="cart" name="skipped" file="/home/runner/work/shop/shop/cart.test.js" time="0"><skipped/></testcase>
<testcase classname="cart" name="twin" file="/home/runner/work/shop/shop/cart.test.js" time="0"><failure>one twin
Error: one twin
</failure></testcase>
<testcase classname="cart" name="twin" file="/home/runner/work/shop/shop/cart.test.js" time="0.001"/>
<testcase classname="cart tax" name="rounds" file="/home/runner/work/shop/shop/cart.test.js" time="0.104"/>
<testcase classname="cart" name="broken" file="/home/runner/work/shop/shop/other.test.js" time="0.001"/>
</testsuite>
