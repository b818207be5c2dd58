# One of gatekeeper's own bug fixes, from red to green: "make gate-fix".
#
# Before it, a printed line such as "::error::x" acted as a command to a CI
# system. The gate applies only the fix's new test and sees it fail, and then
# applies the whole fix in a new room and sees it pass. It needs a clone with
# its history.

locals {
  fix = "9d9f64dec83b2916b013ae9ca16e5f09a520739e"
}

host "local" "here" {
  tools = ["go"]
}

gate "self-fix" {
  source {
    sha = "${local.fix}^"
    dir = "."
  }
  patch {
    ref = local.fix
  }
  limits {
    wall_clock = "10m"
  }

  tests "text" {
    framework = "go"
    run       = "go test ./internal/text"
    red_with  = ["*_test.go"]
  }

  policy {
    allowed_paths = ["cmd/", "internal/"]
  }
}
