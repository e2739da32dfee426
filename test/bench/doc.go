// Package bench measures the reconciler beside the floor, a script and Argo CD. It has
// only benchmarks: `make bench` runs them, and docs/performance.md gives the method.
package bench
