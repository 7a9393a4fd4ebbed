<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="rspec" tests="6" skipped="1" failures="2" errors="0" time="0.910118">
<testcase classname="spec.cart_spec" name="Cart adds" file="./spec/cart_spec.rb" time="0.201955"></testcase>
<testcase classname="spec.cart_spec" name="Cart broken" file="./spec/cart_spec.rb" time="0.101150"><failure message="always" type="RuntimeError"></failure></testcase>
<testcase classname="spec.cart_spec" name="Cart skipped" file="./spec/cart_spec.rb" time="0.000026"><skipped/></testcase>
<testcase classname="spec.cart_spec" name="Cart twin" file="./spec/cart_spec.rb" time="0.000186"><failure message="one twin" type="RuntimeError"></failure></testcase>
<testcase classname="spec.cart_spec" name="Cart twin" file="./spec/cart_spec.rb" time="0.000086"></testcase>
<testcase classname="spec.cart_spec" name="Cart has a price" file="./spec/cart_spec.rb" time="0.101075"></testcase>
</testsuite>
