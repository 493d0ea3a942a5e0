# The least that iogauge needs in a namespace. To give it to a user:
#
#   kubectl --namespace NAME apply --filename kubernetes-role.yaml
#   kubectl --namespace NAME create rolebinding iogauge --role iogauge --user USER
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: iogauge
rules:
  # `patch` lifts a Job's deadline once its agent runs.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, patch, delete]
  # `patch` is only for --keep, and `delete` only for `iogauge clean`.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, get, list, patch, delete]
  # `delete` is only for `iogauge clean`.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, delete]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
