import os


def test_runs_without_privileges():
    assert os.getuid() != 0


def test_sees_no_cloud_token():
    assert [name for name in os.environ if name.endswith("_TOKEN")] == []
