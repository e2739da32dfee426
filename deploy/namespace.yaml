# The state is kept here. No kustomization includes this file, so "kubectl delete -k" leaves the state.
apiVersion: v1
kind: Namespace
metadata:
  name: reconciler-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
