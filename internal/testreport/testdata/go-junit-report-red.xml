<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" errors="1">
	<testsuite name="example/a" tests="1" failures="0" errors="1" id="0" hostname="host" time="0.058" timestamp="2026-12-26T10:18:58Z">
		<testcase name="Failure" classname="example/a" time="0.000">
			<error message="Runtime error"><![CDATA[panic: no

goroutine 1 [running]:
example/a.init.0()
	/src/a_test.go:3 +0x3e]]></error>
		</testcase>
	</testsuite>
</testsuites>
