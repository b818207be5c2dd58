<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1">
	<testsuite name="example/a" tests="1" failures="0" errors="0" id="0" hostname="host" time="0.048" timestamp="2026-12-26T10:19:17Z">
		<testcase name="TestAdd" classname="example/a" time="0.000"></testcase>
	</testsuite>
</testsuites>
