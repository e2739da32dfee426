package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/reconciler/reconciler/internal/backend/resourcetree"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
	"github.com/reconciler/reconciler/internal/reconcile"
)

// Status is the state of recorded applications.
type Status struct {
	Roots        []Followed  `json:"roots"`
	Applications []AppStatus `json:"applications"`
	Pipelines    []Pipeline  `json:"pipelines,omitempty"`
	// LeftBehind names the Argo CD Applications in the cluster that no root has taken over.
	LeftBehind []string `json:"leftBehind,omitempty"`

	detail bool
}

// Followed describes a root that a controller syncs: its source, and the commit that the controller last loaded.
type Followed struct {
	Name    string        `json:"name"`
	Follows state.Follows `json:"follows"`
	Commit  object.Commit `json:"commit"`
	Error   string        `json:"error,omitempty"`
	// Alive says whether a controller runs. It is absent if the Leases may not be read.
	Alive    *bool     `json:"alive,omitempty"`
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// Findings holds the errors that belong to no application.
	Findings finding.List `json:"findings,omitempty"`
}

// NewFollowed describes a root.
func NewFollowed(root reconcile.RootStatus) Followed {
	f := Followed{Name: root.Identity, Follows: root.Follows, Commit: root.Commit, Error: root.Error, LastSeen: root.LastSeen, Findings: root.Findings}
	if !root.Unknown {
		f.Alive = new(len(root.Running) > 0)
	}
	return f
}

// AppStatus is one application's sync status and health, and the reason why a change is not live yet, if there is one.
type AppStatus struct {
	Root        string           `json:"root"`
	Name        string           `json:"name"`
	Project     string           `json:"project"`
	Destination api.Destination  `json:"destination"`
	Set         string           `json:"set,omitempty"`
	Commit      object.Commit    `json:"commit"`
	Sync        state.SyncStatus `json:"sync"`
	Health      target.Health    `json:"health"`
	Objects     int              `json:"objects"`
	Error       string           `json:"error,omitempty"`
	Cause       string           `json:"cause,omitempty"`
	Reason      string           `json:"reason,omitempty"`
	Release     string           `json:"release,omitempty"`
	Digest      string           `json:"digest,omitempty"`
	Held        []string         `json:"held,omitempty"`
	Info        []api.Info       `json:"info,omitempty"`
	Orphans     finding.List     `json:"orphans,omitempty"`

	Warnings  []string             `json:"warnings,omitempty"`
	Operation *state.Entry         `json:"operation,omitempty"`
	Images    []string             `json:"images,omitempty"`
	URLs      []string             `json:"externalURLs,omitempty"`
	Tree      []*resourcetree.Node `json:"tree,omitempty"`
	Sources   []Source             `json:"sources,omitempty"`

	// Landed is set if Commit is only partly applied, and lists what was done.
	Landed []string `json:"landed,omitempty"`
	// Failures counts the attempts of the unfinished sync that have failed.
	Failures int `json:"failures,omitempty"`
	// Pending is the commit that has changed the application, if that is not fully live.
	Pending *object.Commit `json:"pending,omitempty"`
	// Stale says that no controller runs for it, so all but its health may be out of date.
	Stale bool `json:"stale,omitempty"`
	// Until is when the hold ends by itself.
	Until time.Time `json:"until,omitzero"`
	// ByHand is set if the held steps are those of a manual sync or a rollback, which must be repeated to approve them.
	ByHand     *state.HeldSync `json:"byHand,omitempty"`
	Suspended  bool            `json:"suspended,omitempty"`
	RolledBack bool            `json:"rolledBack,omitempty"`

	// Parent declares the application. WaitsFor names those that must sync before it can go on now.
	Parent    string   `json:"parent,omitempty"`
	DependsOn []string `json:"dependsOn,omitempty"`
	WaitsFor  []string `json:"waitsFor,omitempty"`

	Automated bool `json:"automated"`
	// Prunes says that each sync deletes what has left Git, without being asked to.
	Prunes bool `json:"prunes,omitempty"`
	// Resumable says that reconciler resume would have an effect, as on a suspended or rolled back application.
	Resumable bool `json:"resumable,omitempty"`
	// May lists the operations that RBAC allows the API's caller on this application, such as "sync". The web UI shows their buttons.
	May []string `json:"may,omitempty"`
}

// Source is where an application is read from.
type Source struct {
	URL      string `json:"repoURL"`
	Path     string `json:"path,omitempty"`
	Chart    string `json:"chart,omitempty"`
	Revision string `json:"targetRevision,omitempty"`
}

// InDetail returns a copy of s that prints each application in detail, instead of as a table row.
func (s Status) InDetail() Status {
	s.detail = true
	return s
}

// NewAppStatus describes one application.
func NewAppStatus(a reconcile.Status, detail bool) AppStatus {
	r := a.Record
	s := AppStatus{
		Root: r.Root, Name: r.Name, Project: r.Project.Name, Commit: r.Synced.Commit, Sync: cmp.Or(r.Status.Sync, state.Unknown),
		Health: a.Health, Objects: len(r.Inventory), Error: r.Status.Error, Cause: a.Cause, Reason: a.Reason, Release: a.Release,
		Digest: r.Status.Digest, Held: r.Status.Held, Info: r.Application.Spec.Info, Orphans: a.Orphans, Resumable: a.Resumable,
		Destination: r.Application.Spec.Destination, Set: r.Set, Warnings: r.Status.Warnings, Operation: lastOperation(r), Tree: a.Tree,
	}
	automation, automated := r.Application.Spec.SyncPolicy.Automation()
	s.Automated, s.Prunes = automated, automated && automation.Prune
	s.Parent, s.DependsOn, s.WaitsFor = r.Parent, r.Application.Spec.DependsOn, r.Status.After
	s.Stale, s.Suspended, s.RolledBack = a.Stale, a.Hold.Is(hold.Suspension), r.Pin != nil
	if a.Hold != nil {
		s.Until = a.Hold.Until
	}
	if r.Operation != nil {
		s.Failures = r.Operation.Failures
	}
	if r.Partly != nil {
		s.Commit, s.Landed = r.Partly.Commit, r.Partly.Landed
	}
	if change, waits := r.PendingChange(); waits && change.Commit != (object.Commit{}) {
		s.Pending = &change.Commit
	}
	if a.WaitsByHand() {
		s.ByHand, s.Digest, s.Held = r.HeldSync, r.HeldSync.Digest, r.HeldSync.Held
	}
	if detail {
		s.collectFromTree()
		for _, from := range r.Application.Spec.AllSources() {
			s.Sources = append(s.Sources, Source{cmp.Or(from.RepoURL, "."), from.Path, from.Chart, from.TargetRevision})
		}
	}
	return s
}

// lastOperation returns the unfinished sync if there is one, or else the last sync in the history.
func lastOperation(r *state.Record) *state.Entry {
	if op := r.Operation; op != nil {
		return &state.Entry{Revision: op.Revision, Kind: op.Kind, By: op.By, At: op.Started, Result: state.Result(op.Phase), Message: op.Error}
	}
	if len(r.History) == 0 {
		return nil
	}
	return &r.History[len(r.History)-1]
}

func (a *AppStatus) collectFromTree() {
	withoutHooks := slices.DeleteFunc(slices.Clone(a.Tree), func(n *resourcetree.Node) bool { return n.Hook })
	resourcetree.Walk(withoutHooks, func(n *resourcetree.Node, _ int) {
		a.Images = append(a.Images, n.Images...)
		a.URLs = append(a.URLs, n.URLs...)
	})
	a.Images = slices.Compact(slices.Sorted(slices.Values(a.Images)))
	a.URLs = slices.Compact(slices.Sorted(slices.Values(a.URLs)))
}

// NewStatus returns the report for an overview. It prints as a table, unless detail is true.
func NewStatus(overview *reconcile.Overview, detail bool) Status {
	s := Status{Roots: []Followed{}, Applications: []AppStatus{}, detail: detail}
	for _, a := range overview.Apps {
		s.Applications = append(s.Applications, NewAppStatus(a, detail))
	}
	for _, root := range overview.Roots {
		if !detail || slices.ContainsFunc(s.Applications, func(a AppStatus) bool { return a.Root == root.Identity }) {
			s.Roots = append(s.Roots, NewFollowed(root))
		}
	}
	return s
}
