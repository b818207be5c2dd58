<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="0" errors="0" time="0.009345">
	<testsuite tests="1" failures="0" time="0.009000" name="example/a" timestamp="2026-12-25T19:00:33Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="example/a" name="TestAdd" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="1" failures="0" time="0.000000" name="example/b" timestamp="2026-12-25T19:00:33Z">
		<properties>
			<property name="go.version" value="go1.26.8 linux/amd64"></property>
		</properties>
		<testcase classname="example/b" name="TestOther" time="0.000000"></testcase>
	</testsuite>
</testsuites>