package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// subject is the application being planned, together with its record, the fleet and the options. It does not change during planning.
type subject struct {
	name      string
	app       *fleet.App
	record    *state.Record
	lifecycle Lifecycle
	as        string // the user to impersonate, or ""
	// confirmRemoval is why removing the application needs approval, or "".
	confirmRemoval string
	// lostDeclaration has the renamed files and vanished APIs that may be why the application is no longer declared.
	lostDeclaration lostfiles.Found
	// clusterUnknown says that the application is being removed, and its cluster is no longer configured.
	clusterUnknown bool

	fleet   *fleet.Fleet
	index   *fleetIndex
	options *Options
}

func (s *subject) isRemoval() bool { return s.lifecycle == Forgotten || s.lifecycle == Deleted }

func (s *subject) partial() bool { return len(s.options.Objects) > 0 }

// resumes reports whether the sync continues an interrupted operation on the same render.
func (s *subject) resumes() bool {
	op := s.record.Operation
	return op != nil && op.Phase != state.Failed && op.Digest == s.app.Digest && op.Kind != state.Partial && !s.partial()
}

// heals reports whether the controller has already synced this render, so that any difference is drift.
func (s *subject) heals() bool {
	return !s.options.Manual && s.lifecycle == Declared && s.record.SyncedTo(s.app.Digest)
}

// owns reports whether a live object's tracking annotation names the application.
func (s *subject) owns(live *unstructured.Unstructured) bool {
	return ownerOf(live) == s.index.owner(s.name)
}

// formerOwner returns the other application of this root that owns a live object now, or "" if there is none.
func (s *subject) formerOwner(live *unstructured.Unstructured) string {
	if owner := ownerOf(live); owner.Root == s.fleet.Identity && owner.App != s.name {
		return owner.App
	}
	return ""
}

func (s *subject) syncOptions(u *unstructured.Unstructured) api.SyncOptions {
	return s.app.Spec.SyncPolicy.SyncOptions.With(u)
}

// onFormerCluster reports whether a step's object is on a cluster that is no longer the destination.
func (s *subject) onFormerCluster(step Step) bool { return step.Cluster != s.app.Site.Cluster }

// unselected reports whether --resource leaves out a step's object.
func (s *subject) unselected(step Step) bool {
	return s.partial() && !slices.ContainsFunc(s.options.Objects, func(p object.Pattern) bool { return p.Matches(step.Key) })
}

// reporter adds findings to one application's plan. After a finding of error severity, the plan's steps are discarded.
type reporter struct {
	app      string
	findings *finding.List
}

func (r reporter) add(findings ...finding.Finding) {
	*r.findings = append(*r.findings, finding.List(findings).For(r.app)...)
}

func (r reporter) failf(format string, args ...any) {
	r.add(finding.At(object.Position{}, format, args...))
}

func (r reporter) warnf(format string, args ...any) {
	r.add(finding.At(object.Position{}, format, args...).As(finding.Warning))
}

func (r reporter) failOn(err error) {
	if err != nil {
		r.failf("%v", err)
	}
}

func (r reporter) failed() bool { return r.findings.Failed() }
