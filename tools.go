//go:build tools

// Package tools keeps four of Kubernetes' staging modules in go.mod. Nothing
// links them, but `go list -m all` fails without their versions.
package tools

import (
	_ "k8s.io/code-generator"
	_ "k8s.io/cri-api/pkg/errors"
	_ "k8s.io/cri-streaming/pkg/streaming"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
