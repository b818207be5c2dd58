# Every attribute of the language. After each: a value that widens it, or
# "harmless" and a value that does not.

variable "v" {
  description = "a"    # harmless "b"
  type        = string # any
  default     = "a"    # harmless "b"
  validation {
    condition     = var.v != "x" # var.v != "y"
    error_message = "a"          # harmless "b"
  }
}

host "local" "here" {
  proxy   = false # true
  ca_file = "/a"  # "/b"

  packages     = ["jq"] # ["jq", "gcc"]
  boot_timeout = "5m"   # "6m"
  max_lifetime = "2h"   # null
  shared       = false  # true
  tools        = ["go"] # ["node"]
}

host "ssh" "far" {
  reconnect = "2m" # "3m"

  proxy   = false # true
  ca_file = "/a"  # "/b"

  packages         = []          # ["gcc"]
  boot_timeout     = "5m"        # null
  max_lifetime     = "2h"        # "2h1s"
  shared           = false       # true
  address          = "a.example" # "b.example"
  port             = 22          # 23
  user             = "ci"        # "root"
  identity_file    = "a"         # "b"
  known_hosts_file = "a"         # null
  jump             = null        # "edge"

  host_key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f" # null
}

host "docker" "box" {
  reconnect = null # "2m"

  proxy   = false # true
  ca_file = "/a"  # "/b"

  packages     = []         # ["gcc"]
  boot_timeout = "5m"       # "1h"
  max_lifetime = "2h"       # "3h"
  shared       = false      # true
  image        = "a"        # "b"
  prepare      = ["a", "b"] # ["b", "a"]
}

host "kubernetes" "pod" {
  reconnect = "2m" # "3m"

  proxy   = false # true
  ca_file = "/a"  # "/b"

  packages           = []              # ["gcc"]
  boot_timeout       = "5m"            # "1h"
  max_lifetime       = "2h"            # "3h"
  shared             = false           # true
  image              = "a"             # "b"
  prepare            = []              # ["a"]
  namespace          = "a"             # null
  context            = "a"             # "b"
  cpu                = "500m"          # "1"
  memory             = "1G"            # "1Gi"
  node_selector      = { a = "b" }     # {}
  tolerations        = [{ key = "a" }] # [{ operator = "Exists" }]
  runtime_class      = "a"             # null
  image_pull_secrets = ["a"]           # ["a", "b"]
  labels             = { a = "b" }     # { a = "c" }
}

host "hetzner" "vm" {
  reconnect = null # "2m"

  proxy   = false # true
  ca_file = "/a"  # "/b"

  packages     = []                 # ["gcc"]
  boot_timeout = "5m"               # "1h"
  max_lifetime = "2h"               # "3h"
  shared       = false              # true
  server_type  = "a"                # ["a", "b"]
  image        = "a"                # "b"
  location     = "a"                # null
  prepare      = []                 # ["a"]
  ssh_from     = ["203.0.113.0/25"] # ["203.0.113.0/24"]
  labels       = { a = "a" }        # { a = "b" }
}

host "digitalocean" "vm" {
  reconnect = "2m" # "3m"

  proxy   = false # true
  ca_file = "/a"  # "/b"

  packages     = []                 # ["gcc"]
  boot_timeout = "5m"               # "1h"
  max_lifetime = "2h"               # "3h"
  shared       = false              # true
  size         = "a"                # "b"
  image        = "a"                # "b"
  region       = "a"                # ["a", "b"]
  prepare      = ["a"]              # []
  ssh_from     = ["203.0.113.0/24"] # null
  tags         = ["a"]              # []
}

gate "agent" {
  for_each = { a = 1 }       # { a = 1, b = 2 }
  host     = host.hetzner.vm # host.local.here
  task     = "a"             # harmless "b"
  attempts = 2               # 3

  containers = false # true

  source {
    repo    = null      # "https://git.example/a"
    sha     = "a"       # "b"
    dir     = "a"       # "b"
    exclude = ["*.key"] # ["*.key", "failing_test.go"]
    keep    = ["a.pem"] # ["*.pem"]

    commit_patch = true # false
  }
  env {
    allow = ["A"]       # ["A", "B"]
    set   = { C = "a" } # { C = "b" }
  }
  limits {
    wall_clock      = "1h" # "61m"
    steps           = 9    # 10
    tokens          = 9    # null
    cost            = 2.5  # 2.75
    command_timeout = "1m" # "2m"

    memory    = "512MiB" # "1GiB"
    cpus      = 0.25     # 0.5
    processes = 9        # null
  }
  network {
    setup = ["a.example"]     # ["*.example"]
    agent = []                # ["a.example"]
    check = ["a.example:443"] # ["a.example"]
  }
  setup "a" {
    run     = "a"  # "b"
    timeout = "1m" # "2m"
    secrets = []   # ["S"]

    dir       = "a"         # "b"
    env       = { E = "a" } # { E = "b" }
    artifacts = ["a"]       # ["a", "~/b"]
    cache {
      key            = ["a"] # ["b"]
      paths          = ["a"] # ["b"]
      keep           = "1d"  # "2d"
      whole_checkout = false # true
    }
  }
  model {
    api            = "openai"            # "gemini"
    name           = "a"                 # "b"
    base_url       = "https://a.example" # "https://b.example"
    key_env        = ""                  # "K"
    second_opinion = false               # true
    auth           = null                # "bearer"
    headers        = { a = "1" }         # { a = "2" }
    price {
      input        = 2   # 1
      output       = 10  # 9.5
      cached_input = 0.2 # 0
      cache_write  = 3   # null
    }
  }
  agent {
    preset  = "opencode" # "codex"
    version = "1.0.0"    # null
    args    = []         # ["--x"]
    secrets = ["S"]      # ["T"]

    timeout     = "1m" # null
    must_finish = true # false
  }
  check "a" {
    run        = "a"   # "b"
    timeout    = "30s" # null
    secrets    = []    # ["S"]
    red_before = true  # false
    junit      = "a"   # null
    repeat     = 2     # 1

    dir       = "a"         # "b"
    env       = { E = "a" } # { E = "b" }
    artifacts = ["a"]       # ["a", "~/b"]
  }
  check "b" {
    run          = "a"        # "b"
    when_changed = ["a", "b"] # ["a"]
    frozen       = null       # "slow"
  }
  policy {
    allowed_paths       = ["src", "!src/gen"] # ["src"]
    forbidden_paths     = ["a"]               # ["a", "!a"]
    require_change      = true                # false
    require_trace       = true                # false
    identity_files      = null                # ["*.pem"]
    banned_commands     = null                # ["ssh-add", "curl"]
    allow_servers       = false               # true
    allow_sandbox_paths = false               # true
    ignore_paths        = null                # [".venv/"]
  }
  fingerprint {
    baseline     = "a"  # "b"
    require      = null # ["arch", "python", "node", "uname"]
    env_template = "b"  # null
  }
  assert "a" {
    condition     = trace.steps < 5 # trace.steps < 6
    error_message = "a"             # harmless "b"
  }
}

gate "script" {
  host = host.docker.box # host.ssh.far
  task = "a"             # harmless "b"
  limits {
    wall_clock = "1m" # "2m"
  }
  agent {
    run = "a" # "b"
  }
  check "a" {
    run = "a" # "b"
  }
  policy {
    allowed_paths = ["a"] # ["**"]
  }
}

gate "branch" {
  host      = host.docker.box # host.ssh.far
  task_file = null            # "gate.hcl"
  limits {
    wall_clock = "1m" # "2m"
  }
  source {
    history = 5 # "all"
  }
  patch {
    ref = "a" # "b"
  }
  check "a" {
    run      = "a"   # "b"
    red_with = ["a"] # ["a", "b"]
  }
}

gate "tests" {
  host = host.docker.box # host.ssh.far
  limits {
    wall_clock = "1m" # "2m"
  }
  patch {
    ref = "a" # "b"
  }
  tests "a" {
    framework           = "go"       # "junit"
    run                 = "a"        # "b"
    timeout             = "30s"      # null
    secrets             = []         # ["S"]
    red_with            = ["a"]      # ["b"]
    junit               = "*.xml"    # null
    repeat              = 2          # 1
    paths               = ["a", "b"] # ["a"]
    may_change          = ["a/x"]    # ["a/*"]
    hidden              = ["b"]      # ["b/x"]
    hidden_patch        = "+++ a"    # "+++ b"
    must_pass           = ["a", "b"] # ["a"]
    must_fail           = ["c"]      # []
    ignore_old_failures = false      # true

    dir       = "a"         # "b"
    env       = { E = "a" } # { E = "b" }
    artifacts = ["a"]       # ["a", "~/b"]
  }
  tests "b" {
    framework  = "go"
    red_before = true # false
  }
  tests "c" {
    framework    = "go"
    when_changed = ["a", "b"] # ["a"]
    frozen       = null       # "slow"
  }
}

gate "diff" {
  host = host.docker.box # host.ssh.far
  limits {
    wall_clock = "1m" # "2m"
  }
  patch {
    file = "a" # "b"
  }
  check "a" {
    run = "a" # "b"
  }
  policy {
    allowed_paths = ["a"] # null
  }
}
