<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="Calc" time="0.038435" disabled="0" errors="0" tests="2" failures="1" skipped="1" hostname="host">
		<testcase name="adds" time="0.011702" classname="test"/>
		<testcase name="later" time="0.007531" classname="test" failure="x">
			<skipped type="todo" message="true"/>
			<failure type="testCodeFailure" message="x">
[Error [ERR_TEST_FAILURE]: x] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: [Error: x] }
			</failure>
		</testcase>
	</testsuite>
	<!-- tests 2 -->
	<!-- suites 1 -->
	<!-- pass 1 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 1 -->
	<!-- duration_ms 3382.037092 -->
</testsuites>
