<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="adds" time="0.002040" classname="test"/>
	<!-- tests 1 -->
	<!-- suites 0 -->
	<!-- pass 1 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 214.622748 -->
</testsuites>
