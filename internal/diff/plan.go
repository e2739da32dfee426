// Package diff compares what a root declares with what is live and recorded, and returns a Plan. It writes nothing.
//
// Start at stages.go, which lists the stages of one application's plan. Pruning is decided in prune.go and
// prune_filters.go, approvals in guard.go, sync windows in gates.go, and the removal of an application in removal.go.
package diff

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Plan is what a sync of the selected applications would do.
type Plan struct {
	Root   string
	Commit object.Commit
	Apps   []*App
	// Findings holds the findings that belong to no single application.
	Findings finding.List
}

// Fingerprint returns a hash of what the plan would write, to detect that it has changed since a user saw it. Holds do not affect the hash.
func (p *Plan) Fingerprint() string {
	sum := sha256.New()
	for _, a := range p.Apps {
		fmt.Fprintln(sum, a.Name, a.Lifecycle, a.Application.Digest, a.Digest)
		for _, s := range a.Steps {
			if s.Changes() || s.Action == Run {
				fmt.Fprintln(sum, s.Action, s.Key)
			}
		}
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// Lifecycle says whether an application is still declared in Git and, if not, what happens to it.
type Lifecycle string

// An application that is in Git is Declared. One that was removed from Git has one of three lifecycles.
// Stays keeps its record and its objects. Forgotten removes its record and keeps its objects. Deleted removes both.
const (
	Declared  Lifecycle = "declared"
	Stays     Lifecycle = "stays"
	Forgotten Lifecycle = "forgotten"
	Deleted   Lifecycle = "deleted"
)

// App is one application's part of a plan.
type App struct {
	Name string
	// Application is the declaration in Git, or the last recorded one if it was removed.
	Application *fleet.App
	// Commit is the revision that the application's objects come from.
	Commit object.Commit
	// Postponed says that the application cannot be planned while it or others are queued. See fleet.Fleet.IsQueued.
	Postponed bool
	// Record is the stored state that the plan was made from.
	Record    *state.Record
	Lifecycle Lifecycle
	// Steps are in the order in which they run.
	Steps    []Step
	Findings finding.List
	// Hold, if set, stops the whole application from syncing.
	Hold *hold.Hold
	// After names the applications that must sync first.
	After []string

	// Digest identifies the steps that need approval, and is the argument of "reconciler approve". Approved says that they have been approved.
	Digest   string
	Approved bool
	// ApprovedUIDs lists the objects that an approval lets us delete or replace.
	ApprovedUIDs []types.UID
	// Heal says that this is a self-heal: the render was synced before, so any difference is drift.
	Heal bool
	// Partial says that --resource limits the sync to some objects.
	Partial bool
	// Resumes says that the sync continues an interrupted one, which is in Record.Operation.
	Resumes bool
	// DryRunSkipped says that the plan's only write had no dry run. If the write fails, the caller must plan again.
	DryRunSkipped bool
	// As is the user to impersonate, or "" for our own credentials.
	As string

	// The remaining fields are stored in the record.
	Installed     bool
	Inventory     []object.Ref
	Pending       state.Pending
	Created       state.CreatedList
	DeletionHooks bool
	// Footprint lists the files that the objects are rendered from. DeclaredIn lists the files that declare the Application.
	Footprint, DeclaredIn footprint.Footprint
	// HasLosses says that a renamed file or a vanished API may be the cause of the deletions.
	HasLosses bool
	// Lost says that the application's record was lost, and that its changes wait for approval because of that.
	Lost bool
	// FoundLoss says that this plan is the one that has noticed the loss, whether or not anything waits because of it.
	FoundLoss bool
	// HasUnannotatedObjects says that the application creates something that leaves no tracking annotation in the cluster.
	HasUnannotatedObjects bool
	// Suspension is the root's suspension, which an application with no record yet inherits.
	Suspension *state.Suspension
	// Outgoing describes the render that a new commit replaces. The controller sets it, and only then.
	Outgoing state.Outgoing
	// Started lists the run-once objects that have been created, but that the root's record does not list as run yet.
	Started []state.Run
}

// Failed reports whether the application could not be planned. It then has no steps.
func (a *App) Failed() bool { return a.Findings.Failed() }

// IsRemoval reports whether the application is to be removed.
func (a *App) IsRemoval() bool { return a.Lifecycle == Forgotten || a.Lifecycle == Deleted }

// Differs reports whether anything is out of sync, even if its step is held.
func (a *App) Differs() bool {
	return a.Lifecycle != Declared || slices.ContainsFunc(a.Steps, func(s Step) bool { return s.Changes() || s.Runs() })
}

// Quiet reports whether the application is in sync, with no holds, findings or SaaS objects.
// The controller need not plan such an application again when a commit changes only other applications' declarations.
func (a *App) Quiet() bool {
	return a.Lifecycle == Declared && a.Hold == nil && len(a.Findings) == 0 &&
		!slices.ContainsFunc(a.Steps, func(s Step) bool { return !s.isQuiet() })
}

func (s Step) isQuiet() bool {
	return (s.Action == Unchanged && s.Reason == "" && !s.Traits().External) || (s.Action == Spent && s.Expires())
}

// Restores reports whether the sync only undoes drift. One that a person has approved counts as a sync of its own.
func (a *App) Restores() bool { return a.Heal && !a.Approved }

// DependsOnOthers reports whether a change to another application's objects could change this plan,
// apart from an object that both declare. That is so for most things that are held or kept back, and for the plan's own findings.
// A plan that waits for another application is not among them, since that one's progress wakes it.
func (a *App) DependsOnOthers() bool {
	ownHolds := []hold.Cause{hold.NotAutomated, hold.NoSelfHeal, hold.Window, hold.Suspension, hold.Dependency, hold.Wave}
	held := a.Held()
	return a.Lifecycle != Declared || len(a.Findings) != len(a.Application.Findings) || (held != nil && !slices.Contains(ownHolds, held.Cause)) ||
		slices.ContainsFunc(a.Steps, func(s Step) bool { return s.Action == Delete || s.Action == Keep || s.Action == Deferred })
}

// DropObjects clears the desired and live objects from finished steps, to free memory. It keeps what is needed to record the result.
func DropObjects(steps []Step) {
	for i := range steps {
		steps[i].Desired, steps[i].Live, steps[i].Prediction = nil, nil, target.Prediction{}
	}
}

// isOneUpdate reports whether a sync would start now, update one object, and do no more.
func (a *App) isOneUpdate() bool {
	steps := slices.DeleteFunc(slices.Clone(a.Steps), func(s Step) bool { return s.Action == Unchanged })
	return a.Runs() && len(steps) == 1 && steps[0].Action == Update && len(steps[0].Needs) == 0 && steps[0].Run == nil
}

// Runs reports whether a sync would do anything now.
func (a *App) Runs() bool {
	return !a.Failed() && a.Hold == nil && a.hasWork()
}

func (a *App) hasWork() bool {
	return slices.ContainsFunc(a.Steps, Step.Runs) || ((a.IsRemoval() || a.Resumes) && a.Finishes())
}

// Finishes reports whether a sync of this plan would count as complete. It would not if a write is blocked (see Hold.Blocks),
// or if the application is being removed and any step is held.
func (a *App) Finishes() bool {
	return !slices.ContainsFunc(a.Steps, func(s Step) bool {
		return s.Hold != nil && (a.IsRemoval() || (s.Hold.Blocks() && s.Action != Delete))
	})
}

// Held returns the most important hold, or nil. The application's own hold comes first, then a step's hold that Blocks, then any step's hold.
func (a *App) Held() *hold.Hold {
	h := a.Hold
	for _, s := range a.Steps {
		if a.Hold == nil && s.Hold != nil && (h == nil || (s.Hold.Blocks() && !h.Blocks())) {
			h = s.Hold
		}
	}
	return h
}

// Revision returns the commit and render that a sync would deploy.
func (a *App) Revision() state.Revision {
	return state.Revision{Commit: a.Commit, Digest: a.Application.Digest}
}
