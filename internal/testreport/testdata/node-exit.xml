<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="/src/add.test.js" time="1.392783" classname="test"/>
	<!-- tests 1 -->
	<!-- suites 0 -->
	<!-- pass 1 -->
	<!-- fail 0 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 1490.696725 -->
</testsuites>
