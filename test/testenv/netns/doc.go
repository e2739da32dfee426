// Package netns runs a test binary again, in a network namespace that has only loopback. It needs Linux.
package netns
