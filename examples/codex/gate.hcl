# Codex fixes the quickstart's failing test. The key stays in gatekeeper.
#
#   export OPENAI_API_KEY=...
#   gatekeeper apply examples/codex

host "local" "here" {
  tools = ["node", "npm"] # needed when they come from nvm or the like
}

gate "codex" {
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
    api  = "openai"
    name = "gpt-5.5"
  }
  agent {
    preset = "codex"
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
