# Proves that this folder's tests pass from a cold clone, on a VM made for the run.
#
#   export DIGITALOCEAN_TOKEN=...
#   gatekeeper plan     # shows the price, and orders nothing
#   gatekeeper apply

host "digitalocean" "vm" {
  size      = ["s-1vcpu-2gb", "s-2vcpu-2gb"] # tried in order when one has no capacity
  image     = "debian-13-x64"
  region    = ["fra1", "ams3"]
  packages  = ["python3-pytest"]
  reconnect = "2m" # the run outlives a lost connection for this long
  tags      = ["team:ci"]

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
