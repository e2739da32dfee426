package diff

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Action is what a step does.
type Action string

// The actions of a step. A held step keeps the action that it will have once it is released.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
	// Deferred is a write that cannot be predicted, because the object's CRD or a SaaS object's inputs do not exist yet.
	Deferred Action = "deferred"
	// Run runs a hook, and Ran is a hook that the operation has already run.
	Run Action = "run"
	Ran Action = "ran"
	// Keep leaves alone an object that the application no longer declares.
	Keep      Action = "keep"
	Unchanged Action = "unchanged"
	// Unknown is for an object that the credentials may not read.
	Unknown Action = "unknown"
	// Spent is for an object that has run and is gone: a run-once object, or a Job whose TTL has expired.
	Spent Action = "spent"
	// Skipped is for a SaaS object that is not applied because the cluster is a sandbox, which would lose the object's state.
	// It is also for an object whose CRD the sandbox lacks.
	Skipped Action = "skipped"
	// Forget is shown instead of Delete when only a SaaS object's state is removed, and the remote object stays. See ReportedAction.
	Forget Action = "forget"
)

// Verb returns the action as a verb for messages.
func (a Action) Verb() string {
	if a == Deferred {
		return string(Create)
	}
	return string(a)
}

// Past returns the verb in the past tense.
func (a Action) Past() string {
	switch a {
	case Run:
		return "ran hook"
	case Forget:
		return "forgot"
	}
	return a.Verb() + "d"
}

// Step is what happens to one object.
type Step struct {
	Action Action
	object.Ref
	Stage  Stage
	Origin object.Origin // nil if the object is not declared
	// Reason explains the action, if the action is not obvious.
	Reason string
	Hold   *hold.Hold

	// Desired is the object to write. Live is the object in the cluster, or nil if it does not exist.
	Desired, Live *unstructured.Unstructured
	target.Prediction
	// Forecast is OpenTofu's plan for a declared SaaS object.
	Forecast *saasapi.Forecast
	// Once marks a run-once object. Run is set if this step creates it.
	Once bool
	Run  *state.Run
	// Created, if set, is added to the record once the object is written, so that later plans know that it has existed even if it is gone.
	Created *state.Created
	// Postponed says that the step was moved to after the writes, because one of them had no dry run and may still fail.
	// The step does not wait for the written objects to turn healthy.
	Postponed bool
	// Twinned says that another Resource manages the same remote object, so a deletion only drops the state.
	Twinned bool
	// Untracked marks a Namespace that is created without being declared, as for CreateNamespace=true. No application owns or prunes it.
	Untracked bool
	// Moves marks a kept object that another application now declares.
	Moves bool
	// Remains keeps an object in the inventory although it is not deleted now.
	Remains bool
	// Stray marks a kept object that is in no application's Git or record. No sync will ever delete it.
	Stray bool
	// Needs lists the objects that must be written before this write can succeed.
	Needs []Need
	// Propagation is a deletion's propagation policy.
	Propagation string
	// Cleanup says when a hook is deleted.
	Cleanup Cleanup
}

// Need is a Namespace, a CRD or a SaaS object's input that an application is about to write.
type Need struct {
	object.Ref
	Provider string // the application that writes the object
	// Stale is the object's resourceVersion before that write, or "" if the object does not exist.
	Stale string
}

// Position returns where the object is declared.
func (s Step) Position() object.Position {
	if s.Origin == nil {
		return object.Position{}
	}
	return s.Origin.Locate(nil)
}

// ReportedAction returns the action to show to users once the step is done.
func (s Step) ReportedAction() Action {
	switch {
	case s.Action == Delete && s.Traits().External && (s.Twinned || saasSparedReason(s) != ""):
		return Forget
	case s.Action == Deferred && s.Forecast != nil && s.Forecast.Effect == saasapi.Update:
		return Update
	case s.Action == Spent:
		return Unchanged
	}
	return s.Action
}

// Traits describes the backend of the step's object.
func (s Step) Traits() target.Traits { return target.BackendOf(s.Key).Traits() }

// Writes reports whether the step applies a declared object.
func (s Step) Writes() bool {
	return s.Action == Create || s.Action == Update || s.Action == Replace || s.Action == Deferred
}

// Changes reports whether the step is a difference between declared and live state.
func (s Step) Changes() bool { return s.Writes() || s.Action == Delete }

// Runs reports whether the step has work, and no hold of its own.
func (s Step) Runs() bool {
	return s.Hold == nil && (s.Changes() || (s.Action == Run && s.Stage.Phase != SyncFail))
}

// Unconfirmed reports whether the step writes an object that has had no dry run on the API server.
func (s Step) Unconfirmed() bool {
	return s.Writes() && !s.Untracked && (s.LocalReason != "" || s.Action == Deferred)
}

// Expires reports whether a TTL controller deletes the step's object once it has run.
func (s Step) Expires() bool { return s.Created != nil && s.Created.Digest != "" }

// destroys reports whether the step would start an object's deletion.
func (s Step) destroys() bool {
	return (s.Action == Delete || s.Action == Replace) && s.Hold == nil && !terminating(s.Live)
}
