<?xml version="1.0" encoding="UTF-8"?>
<!-- gatekeeper-run-report -->
<testsuites name="gatekeeper" tests="13" failures="0" errors="0">
  <testsuite name="greet" tests="13" failures="0" errors="0" skipped="1" time="1.160" timestamp="2026-12-25T19:20:47">
    <testcase name="verdict" classname="greet" time="0.000"></testcase>
    <testcase name="check name" classname="greet" time="0.065"></testcase>
    <testcase name="check docs" classname="greet" time="0.000">
      <skipped message="the patch touches none of docs/"></skipped>
    </testcase>
    <testcase name="rule allowed_paths" classname="greet" time="0.000"></testcase>
    <testcase name="rule forbidden_paths" classname="greet" time="0.000"></testcase>
    <testcase name="rule require_change" classname="greet" time="0.000"></testcase>
    <testcase name="rule require_trace" classname="greet" time="0.000"></testcase>
    <testcase name="rule identity_files" classname="greet" time="0.000"></testcase>
    <testcase name="rule banned_commands" classname="greet" time="0.000"></testcase>
    <testcase name="rule allow_servers" classname="greet" time="0.000"></testcase>
    <testcase name="rule allow_sandbox_paths" classname="greet" time="0.000"></testcase>
    <testcase name="rule assert.small" classname="greet" time="0.000"></testcase>
    <testcase name="teardown" classname="greet" time="0.000"></testcase>
  </testsuite>
</testsuites>
