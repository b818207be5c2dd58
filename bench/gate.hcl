# Way 6: the same job, and then the check again in a second, clean room.
variable "port" { type = number }
variable "key" { type = string }
variable "known_hosts" { type = string }
variable "repo" { type = string }
variable "sha" { type = string }
variable "agent" { type = string }
variable "check" { type = string }
variable "limit" { type = number }

host "ssh" "bench" {
  address          = "127.0.0.1"
  port             = var.port
  user             = "root"
  identity_file    = var.key
  known_hosts_file = var.known_hosts
}

gate "fix" {
  task = "Make add add."

  source {
    repo = var.repo
    sha  = var.sha
  }
  limits {
    wall_clock = "${var.limit}s"
  }
  agent {
    run     = var.agent
    secrets = ["BENCH_SECRET"]
  }
  check "add" {
    run        = var.check
    red_before = true
  }
  policy {
    allowed_paths = ["add.sh"]
    require_trace = false
  }
}
