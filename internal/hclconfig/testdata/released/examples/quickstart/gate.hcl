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

  check "sum" {
    run        = "bash test.sh"
    red_before = true # it must fail before the agent starts
  }

  policy {
    allowed_paths = ["examples/quickstart/sum.sh"] # from the repository's root
  }

  assert "small" {
    condition     = patch.lines_added <= 5
    error_message = "The patch adds ${patch.lines_added} lines."
  }
}
