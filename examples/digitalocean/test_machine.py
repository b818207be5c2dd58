import os
import unittest


class MachineTest(unittest.TestCase):
    def test_runs_without_privileges(self):
        self.assertNotEqual(os.getuid(), 0)

    def test_sees_no_cloud_token(self):
        self.assertEqual([name for name in os.environ if name.endswith("_TOKEN")], [])
