# Claude Code fixes the quickstart's failing test. The key stays in gatekeeper.
#
#   export ANTHROPIC_API_KEY=...
#   gatekeeper apply examples/claude-code

host "local" "here" {
  tools = ["node", "npm"] # needed when they come from nvm or the like
}

gate "claude-code" {
  task_file = "../quickstart/TASK.md"

  source {
    dir = "examples/quickstart"
  }
  limits {
    wall_clock = "10m"
    steps      = 30
    tokens     = 1000000
  }

  model {
    api  = "anthropic"
    name = "claude-sonnet-4-5"
  }
  agent {
    preset = "claude-code"
  }

  tests "sum" {
    framework  = "junit"
    run        = "bash test.sh report.xml"
    junit      = "report.xml"
    paths      = ["examples/quickstart/test.sh"]
    red_before = true
  }

  policy {
    allowed_paths = ["examples/quickstart/sum.sh"]
  }
}
