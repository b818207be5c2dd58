# Gemini CLI fixes the quickstart's failing test. The key stays in gatekeeper.
#
#   export GEMINI_API_KEY=...
#   gatekeeper apply examples/gemini-cli

host "local" "here" {
  tools = ["node", "npm"] # needed when they come from nvm or the like
}

gate "gemini-cli" {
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
    api  = "gemini"
    name = "gemini-3.8-flash"
  }
  agent {
    preset = "gemini-cli"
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
