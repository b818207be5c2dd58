<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
	<testsuite name="t.Calc-20261226101905" tests="1" file="t.py" time="0.056" timestamp="2026-12-26T10:19:06" failures="0" errors="0" skipped="0">
		<testcase classname="t.Calc" name="test_adds" time="0.056" timestamp="2026-12-26T10:19:06" file="t.py" line="6"/>
	</testsuite>
	<testsuite name="t.Rows-20261226101905" tests="1" file="t.py" time="0.001" timestamp="2026-12-26T10:19:06" failures="0" errors="0" skipped="0">
		<testcase classname="t.Rows" name="test_rows" time="0.001" timestamp="2026-12-26T10:19:06" file="t.py" line="8"/>
	</testsuite>
</testsuites>
