<testsuite name="Mocha Tests" tests="1" failures="0" errors="1" skipped="-1" timestamp="Sat, 26 Dec 2026 10:18:40 GMT" time="0.069">
<testcase classname="Calc" name="&#x22;before all&#x22; hook in &#x22;Calc&#x22;" file="/src/calc.spec.js" time="0"><failure>no
Error: no
    at Context.&#x3C;anonymous&#x3E; (calc.spec.js:1:59)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="Other" name="works" file="/src/calc.spec.js" time="0"/>
</testsuite>
