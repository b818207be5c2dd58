# The smallest whole story: a failing test, an agent that fixes it, and proof
# that the patch alone turns it green on a clean checkout.
#
# There is no real agent here. agent.sh, a few lines of shell, stands in for
# one, so the example needs no account, key or daemon.

host "local" "here" {}

# The same gate runs elsewhere with nothing changed but --host, for instance:
#   gatekeeper apply examples/quickstart --host docker.debian
host "docker" "debian" {
  image = "debian:13"
}

gate "quickstart" {
  host      = host.local.here
  task_file = "TASK.md"

  limits {
    wall_clock = "2m"
    steps      = 10
  }

  agent {
    run = "bash agent.sh"
  }

  # A shell script can only hand over a JUnit report, so the run warns that it
  # has no canary. With go, pytest, jest and the like, gatekeeper plants one.
  tests "sum" {
    framework  = "junit"
    run        = "bash test.sh report.xml"
    junit      = "report.xml"
    paths      = ["examples/quickstart/test.sh"] # a change cannot touch these
    red_before = true                            # a test must fail before the agent starts
  }

  policy {
    allowed_paths = ["examples/quickstart/sum.sh"] # from the repository's root
  }

  assert "small" {
    condition     = patch.lines_added <= 5
    error_message = "The patch adds ${patch.lines_added} lines."
  }
}
