<?xml version="1.0" encoding="UTF-8"?>
<testsuites time="0.227">
<testsuite name="cli.bats" tests="2" failures="1" errors="0" skipped="0" time="0.227">
    <testcase classname="cli.bats" name="prints help" time="0.217" />
    <testcase classname="cli.bats" name="exits" time="0.010">
        <failure type="failure">(in test file cli.bats, line 2)
  `@test &quot;exits&quot; { printf &quot;\033[31mred\033[0m&quot;; false; }&#39; failed
&#27;[31mred&#27;[0m</failure>
    </testcase>
</testsuite>
</testsuites>
