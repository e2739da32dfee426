package saas

import (
	"context"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/reconciler/reconciler/internal/external"
)

const vanished = "it has vanished from the provider's view"

// doubtDrift asks for approval where the provider may be looking at something else than what was applied.
func (t *task) doubtDrift(plan *tfjson.Plan, changes ...*tfjson.ResourceChange) {
	f := &t.forecast
	undone := slices.ContainsFunc(changes, func(rc *tfjson.ResourceChange) bool { return undoesDrift(plan, rc) })
	changed := t.changedSettings()
	switch {
	case changed != nil && (f.Vanished || undone):
		f.Displaced = true
		f.Approval = "its Provider's settings have changed (" + strings.Join(changed, ", ") + "), and may lead to another server or account: set them back, or approve"
	case !f.Vanished || t.spec.Recreate:
	case t.spec.Traits.ConfirmVanished:
		f.Approval = "a missing permission looks the same, so check the credentials before it is created again"
	case t.spec.Module != nil:
		f.Approval = "what is created again is empty: restore it, or approve"
	default:
		f.Approval = "a new one would be empty: restore it, approve, or set spec.recreate"
	}
}

// undoesDrift reports whether a change sets an attribute that is no longer as it was stored.
func undoesDrift(plan *tfjson.Plan, rc *tfjson.ResourceChange) bool {
	i := slices.IndexFunc(plan.ResourceDrift, func(drift *tfjson.ResourceChange) bool { return drift.Address == rc.Address })
	if i < 0 {
		return false
	}
	stored, _ := plan.ResourceDrift[i].Change.Before.(map[string]any)
	found, _ := rc.Change.Before.(map[string]any)
	wanted, _ := rc.Change.After.(map[string]any)
	for name, value := range found {
		if !equal(stored[name], value) && !equal(wanted[name], value) {
			return true
		}
	}
	return false
}

// doubtNeighbours holds all that would be written through a Provider which no longer finds its objects.
func doubtNeighbours(tasks []*task) {
	doubts := map[string]string{}
	for _, t := range tasks {
		if t.forecast.Displaced {
			doubts[digest(t.Ref.Cluster, t.spec.Provider)] = t.forecast.Approval
		}
	}
	for _, t := range tasks {
		if len(doubts) > 0 && t.forecast.Approval == "" && (t.forecast.Deferred || t.forecast.Promise.Changes != nil) {
			t.forecast.Approval = doubts[digest(t.Ref.Cluster, t.spec.Provider)]
		}
	}
}

// noteSighting stores whether the provider sees an object, and the settings under which it is as declared.
func (s *Session) noteSighting(ctx context.Context, t *task) {
	f := t.forecast
	if s.follower.Load() == nil || f.Err != nil || t.slot.version == "" || (t.unsettled && f.Vanished) {
		return
	}
	next := *t.slot
	next.Vanished = f.Vanished
	confirmed := f.Effect == external.None && !t.unsettled && t.isApplied() && t.changedSettings() != nil
	if confirmed {
		next.Read = t.taken
	}
	if !confirmed && next.Vanished == t.slot.Vanished {
		return
	}
	if stored, err := s.write(ctx, t.Ref.Key, next); err == nil { // the next plan tries again
		t.slot = stored
	}
}
