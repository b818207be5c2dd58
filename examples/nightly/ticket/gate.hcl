# How any ticket is fixed. The agent must bring a test that fails without its fix.

variable "text" {
  type        = string
  description = "The ticket. Its first line becomes the title of the pull request."
}

gate "fix" {
  task     = "${var.text}\n\nChange only src/. Add a new file to test/, with a test that fails without your change.\n"
  attempts = 2

  limits {
    wall_clock = "30m"
    steps      = 60
    cost       = 5
  }

  model {
    api  = "anthropic"
    name = "claude-sonnet-5-5"
    price { # of a million tokens: check these against your own account
      input        = 2
      output       = 10
      cached_input = 0.20
    }
  }
  agent {
    preset = "claude-code"
  }

  tests "unit" {
    framework  = "node"
    red_before = true
    red_with   = ["test/"]
  }

  policy {
    allowed_paths = ["src/", "test/"]
  }
}
