# gatekeeper gates itself: "make gate" proves that the last commit builds and
# passes its unit tests with nothing of this machine but its Go.

variable "goproxy" {
  type        = string
  description = "What \"go env GOPROXY\" prints."
}

variable "gosumdb" {
  type        = string
  description = "What \"go env GOSUMDB\" prints."
}

variable "more_hosts" {
  type        = list(string)
  default     = []
  description = "Hosts to which the module proxy redirects downloads. A run names those that it was denied."
}

locals {
  proxy_hosts = flatten(regexall("https?://([^/,|]+)", var.goproxy))

  # GOSUMDB is "off", "NAME", "NAME+KEY" or "NAME+KEY URL".
  sumdb_hosts = var.gosumdb == "off" ? [] : regex("^(?:.* https?://)?([^/+ ]+)", var.gosumdb)

  # The tests of these packages need what a room lacks: root, to make rooms and
  # hosts, or a network, to install test frameworks from npm.
  left_out = ["e2e", "framework$", "provider", "release", "runner", "testkit"]
}

host "local" "here" {
  tools = ["go"]
}

gate "gatekeeper" {
  env {
    set = {
      GOPROXY     = var.goproxy
      GOSUMDB     = var.gosumdb
      CGO_ENABLED = "0"
    }
  }
  limits {
    wall_clock      = "40m"
    command_timeout = "20m"
  }
  network {
    setup = distinct(concat(local.proxy_hosts, local.sumdb_hosts, var.more_hosts))
  }

  setup "modules" {
    run = "go mod download"
  }

  check "build" {
    run = "go build -o bin/gatekeeper ./cmd/gatekeeper && bin/gatekeeper version"
  }
  tests "unit" {
    framework = "go"
    run       = "go test $(go list ./internal/... | grep -vE '/internal/(${join("|", local.left_out)})')"
  }
}
