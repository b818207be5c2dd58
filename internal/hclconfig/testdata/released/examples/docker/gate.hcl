# A cold-clone test in a throwaway container: gatekeeper apply examples/docker

host "docker" "python" {
  image = "python:3.13"

  # Root's work, before the user exists. A room has no sudo.
  prepare = ["echo 'hello from prepare' > /etc/greeting"]
}

gate "container" {
  host = host.docker.python

  limits {
    wall_clock = "5m"
  }

  check "not-root" {
    run = "test \"$(id -u)\" != 0"
  }
  check "prepared" {
    run = "grep hello /etc/greeting"
  }
  check "image-path" {
    run = "echo \"$PATH\" | grep /usr/local/bin"
  }
}
