// Package argocd runs the components of the real Argo CD, and Redis. They listen on fixed ports, and some on every address,
// so they belong in a namespace of package netns.
package argocd
