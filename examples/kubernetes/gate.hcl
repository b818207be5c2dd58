# A cold-clone test in a throwaway pod:
#
#   kubectl apply -f examples/kubernetes/namespace.yaml
#   gatekeeper apply examples/kubernetes

host "kubernetes" "ci" {
  image     = "python:3.13"
  namespace = "gates"
  cpu       = "500m"
  memory    = "512Mi"
}

gate "pod" {
  host = host.kubernetes.ci

  limits {
    wall_clock = "5m"
  }

  check "not-root" {
    run = "test \"$(id -u)\" != 0"
  }
  check "no-cluster-token" {
    run = "test ! -e /var/run/secrets/kubernetes.io"
  }
}
