<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
	<testsuite name="t.Rows-20261226101841" tests="1" file="t.py" time="0.093" timestamp="2026-12-26T10:18:41" failures="1" errors="0" skipped="0">
		<testcase classname="t.Rows" name="test_rows (i=2)" time="0.093" timestamp="2026-12-26T10:18:41" file="t.py" line="8">
			<failure type="AssertionError" message="False is not true"><![CDATA[Traceback (most recent call last):
  File "/src/t.py", line 10, in test_rows
    with self.subTest(i=i): self.assertTrue(OK or i == 1)
                            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
AssertionError: False is not true
]]></failure>
		</testcase>
	</testsuite>
	<testsuite name="unittest.suite._ErrorHolder-20261226101841" tests="1" file="unittest/suite.py" time="0.000" timestamp="0001-01-01T00:00:00" failures="0" errors="1" skipped="0">
		<testcase classname="" name="setUpClass (t.Calc)" time="0.000" timestamp="0001-01-01T00:00:00">
			<error type="AssertionError" message=""><![CDATA[Traceback (most recent call last):
  File "/src/t.py", line 5, in setUpClass
    def setUpClass(cls): assert OK
                         ^^^^^^^^^
AssertionError
]]></error>
		</testcase>
	</testsuite>
</testsuites>
