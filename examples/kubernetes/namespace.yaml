# A namespace for gatekeeper's hosts, and an account that may do only what
# gatekeeper needs. docs/kubernetes.md explains each rule.
#
#   kubectl apply -f examples/kubernetes/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: gates
  labels:
    # The baseline level refuses SYS_ADMIN and NET_ADMIN, which make the rooms.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gatekeeper
  namespace: gates
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gatekeeper
  namespace: gates
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gatekeeper
  namespace: gates
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gatekeeper
subjects:
  - kind: ServiceAccount
    name: gatekeeper
    namespace: gates
