<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="Calc" time="0.050108" disabled="0" errors="0" tests="2" failures="2" skipped="1" hostname="host">
		<testcase name="adds" time="0.046226" classname="test" failure="[31mwrong[0m">
			<failure type="testCodeFailure" message="[31mwrong[0m">
[Error [ERR_TEST_FAILURE]: [31mwrong[0m] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: [Error: [31mwrong[0m] }
			</failure>
		</testcase>
		<testcase name="later" time="0.000394" classname="test" failure="x">
			<skipped type="todo" message="true"/>
			<failure type="testCodeFailure" message="x">
[Error [ERR_TEST_FAILURE]: x] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: [Error: x] }
			</failure>
		</testcase>
	</testsuite>
	<testcase name="write a test" time="0.035716" classname="test">
		<skipped type="todo" message="true"/>
	</testcase>
	<!-- tests 3 -->
	<!-- suites 1 -->
	<!-- pass 0 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 2 -->
	<!-- duration_ms 5235.683032 -->
</testsuites>
