apiVersion: v1
kind: ServiceAccount
metadata: {name: reconciler, namespace: reconciler-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reconciler-state, namespace: reconciler-system}
rules:
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reconciler-state, namespace: reconciler-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reconciler-state}
subjects:
  - {kind: ServiceAccount, name: reconciler, namespace: reconciler-system}
