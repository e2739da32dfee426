package reconcile

import (
	"encoding/json"
	"time"

	"github.com/reconciler/reconciler/internal/base/backoff"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/policy/window"
)

const (
	// freeHeals is how many self-heals in a row run without delay. More than that suggests that another controller keeps undoing them.
	freeHeals = 3
	// quietPeriod is how long an application must go without drift for its count of self-heals to be reset.
	quietPeriod = 10 * time.Second
	maxDelay    = 5 * time.Minute
)

// appBackoff computes the delays between one application's retries, and between its self-heals.
type appBackoff struct {
	heals    int
	lastHeal time.Time
	// healDelayed says that a self-heal is being delayed. The drift is still there, so the delay does not count towards quietPeriod.
	healDelayed bool
	errors      errorBackoff
}

// errorBackoff computes the delays between retries after errors.
type errorBackoff struct {
	failures int
	retryAt  time.Time
}

// fail returns when to retry after an error. A try that an event has brought forward does not lengthen the delay.
// Otherwise a few busy seconds of errors would cost minutes of waiting.
func (b *errorBackoff) fail(now time.Time) time.Time {
	if !now.Before(b.retryAt) {
		b.failures++
	}
	b.retryAt = now.Add(backoff.Delay(backoff.Doubling(time.Second, maxDelay), b.failures))
	return b.retryAt
}

// notBefore returns the earliest start for a planned sync. If it delays a self-heal, it adds warnings to the plan.
func (b *appBackoff) notBefore(plan *diff.App, now time.Time) time.Time {
	if op := lastFailure(plan); op != nil {
		if op.Failures == 0 || op.Ended.After(now) { // someone has asked for a retry, or the clock was set back
			return time.Time{}
		}
		delay, _ := retryPolicy(plan).After(op.Failures)
		return op.Ended.Add(delay)
	}
	if !plan.Heal || b.lastHeal.After(now) || (!b.healDelayed && now.Sub(b.lastHeal) > quietPeriod) {
		b.heals = 0
	}
	b.healDelayed = b.heals >= freeHeals
	if !b.healDelayed {
		return time.Time{}
	}
	plan.Findings = append(plan.Findings, contestedFields(plan)...)
	argoSeries := backoff.Exponential(2*time.Second, maxDelay, 3)
	return b.lastHeal.Add(backoff.Delay(argoSeries, b.heals-freeHeals+1))
}

// contestedFields returns a warning for each field that another field manager
// keeps changing back, with the ignoreDifferences entry that fixes it.
func contestedFields(plan *diff.App) (findings finding.List) {
	for _, s := range plan.Steps {
		for _, set := range s.Overwrites {
			entry, _ := json.Marshal(api.IgnoreDifferences{Group: s.Group, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name, JQPathExpressions: []string{set.Query}})
			f := finding.At(s.Position(), "%s: %s keeps being changed by %s, so self-heal backs off", s.Key, set.Field, set.Manager)
			findings = append(findings, f.WithFix("remove the field from git, or set RespectIgnoreDifferences=true and add to ignoreDifferences: %s", entry).As(finding.Warning))
		}
	}
	return findings.For(plan.Name)
}

// requeueAt updates the counts of self-heals and errors from an outcome, and returns when to reconcile again.
// The zero time means that only a commit or a watch event triggers the next reconciliation.
func (b *appBackoff) requeueAt(o Outcome, now time.Time) time.Time {
	if o.Synced && o.Plan.Heal {
		b.heals++
		b.lastHeal = now
	}
	b.healDelayed = b.healDelayed && !o.retryAt.IsZero()
	if o.Err == nil {
		b.errors = errorBackoff{}
	}
	var next time.Time
	switch {
	case o.retryAt.After(now):
		next = o.retryAt
	case o.Err != nil && (o.Plan == nil || !o.Plan.Application.Failed()): // a failed render is not retried, since only a commit can fix it
		next = b.errors.fail(now)
	case o.Hold != nil:
		next = o.Hold.Until
	}
	return window.Earlier(next, o.rollbackAt)
}

// lastFailure returns the failed operation for the planned render, or nil.
func lastFailure(plan *diff.App) *state.Operation {
	if op := plan.Record.Operation; op != nil && op.Phase == state.Failed && op.Digest == plan.Application.Digest {
		return op
	}
	return nil
}

// retryPolicy returns the application's retry policy.
// Self-heals and removals get unlimited retries, since no new commit would start them again.
func retryPolicy(plan *diff.App) api.Retry {
	retry := plan.Application.Spec.SyncPolicy.Retry
	if plan.Heal || plan.IsRemoval() {
		retry.Limit = new(-1)
	}
	return retry
}

// outOfRetries reports whether an automated sync has used up its retries.
func outOfRetries(plan *diff.App, options diff.Options) bool {
	op := lastFailure(plan)
	if op == nil || options.Manual {
		return false
	}
	_, again := retryPolicy(plan).After(op.Failures)
	return !again
}
