package kube

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// conflictBackoff paces the retries of a request that another write came before.
// It lasts about two seconds, since a rollout writes a Deployment's status a dozen times in a burst.
func conflictBackoff() wait.Backoff {
	return wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.1}
}
