<testsuite name="Mocha Tests" tests="2" failures="0" errors="0" skipped="0" timestamp="Sat, 26 Dec 2026 10:19:04 GMT" time="0.062">
<testcase classname="Calc sums" name="adds" file="/src/calc.spec.js" time="0"/>
<testcase classname="Other" name="works" file="/src/calc.spec.js" time="0"/>
</testsuite>
