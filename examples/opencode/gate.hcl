# OpenCode fixes the quickstart's failing test. Its model runs on this machine.
# Ollama's default context can be as small as 4k tokens, which cuts off the
# agent's instructions and tools, so raise it.
#
#   OLLAMA_CONTEXT_LENGTH=64000 ollama serve &
#   ollama pull qwen3-coder:30b
#   gatekeeper apply examples/opencode

host "local" "here" {
  tools = ["node", "npm"] # needed when they come from nvm or the like
}

gate "opencode" {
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
    api      = "openai"
    name     = "qwen3-coder:30b"
    base_url = "http://127.0.0.1:11434/v1"
  }
  agent {
    preset = "opencode"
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
