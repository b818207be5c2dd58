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
    cost       = 1
  }

  model {
    api  = "anthropic"
    name = "claude-sonnet-5-5"

    # Dollars for a million tokens. Check them against Anthropic's price list.
    price {
      input        = 2
      output       = 10
      cached_input = 0.20
    }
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
