# Proves that this folder's tests pass from a cold clone, on a VM made for the run.
#
#   export HCLOUD_TOKEN=...
#   gatekeeper plan     # shows the price, and orders nothing
#   gatekeeper apply

host "hetzner" "vm" {
  server_type = ["cx23", "cx33"] # tried in order when one has no capacity
  image       = "debian-13"
  location    = ["fsn1", "nbg1", "hel1"]
  packages    = ["python3-pytest"]
  reconnect   = "2m" # the run outlives a lost connection for this long
  labels      = { team = "ci" }

  # ssh_from = ["203.0.113.7/32"] # lets only this network reach SSH
}

gate "cold-clone" {
  limits {
    wall_clock = "5m"
  }

  tests "machine" {
    framework = "pytest"
  }
}
