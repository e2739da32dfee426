package kube

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// conflictBackoff paces the retries of a request that failed because someone else changed the object first.
// The retries last about two seconds, since a rollout updates a Deployment's status many times in a row.
func conflictBackoff() wait.Backoff {
	return wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.1}
}
