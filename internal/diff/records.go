package diff

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// recordReader reads records for one plan.
// If a read fails, it adds an error to the plan and returns an empty value, so callers need no error handling of their own.
type recordReader struct {
	store  Records
	index  *fleetIndex
	adopt  bool
	report reporter
	// removed caches removedApps. A planner's plans share it, since the plan of each new application needs it.
	removed *atomic.Pointer[removedApps]
}

// get returns the record of an application of this root, which is empty if there is none.
func (r *recordReader) get(ctx context.Context, name string) *state.Record {
	return r.of(ctx, r.index.owner(name))
}

func (r *recordReader) of(ctx context.Context, app object.Owner) *state.Record {
	record, err := r.store.Get(ctx, app)
	if err != nil {
		r.report.failOn(err)
		return &state.Record{}
	}
	return record
}

// load returns the named records of a root, without those that have just been removed.
func (r *recordReader) load(ctx context.Context, root string, names []string) (records []*state.Record) {
	for _, name := range names {
		if record := r.of(ctx, object.Owner{Root: root, App: name}); record.Exists() {
			records = append(records, record)
		}
	}
	return records
}

// stored returns the index of every root's records.
func (r *recordReader) stored(ctx context.Context) *state.Index {
	index, err := r.store.Index(ctx)
	if err != nil {
		r.report.failOn(err)
		return &state.Index{}
	}
	return index
}

// inNamespace returns the records of every root that may list objects in a Namespace.
func (r *recordReader) inNamespace(ctx context.Context, namespace object.Key) (records []*state.Record) {
	stored := r.stored(ctx)
	for _, root := range stored.Roots() {
		records = append(records, r.load(ctx, root, stored.InNamespace(root, namespace))...)
	}
	return records
}

func (r *recordReader) ownRoot(ctx context.Context) *state.Root {
	return r.root(ctx, r.index.fleet.Identity)
}

func (r *recordReader) root(ctx context.Context, identity string) *state.Root {
	root, err := r.store.Root(ctx, identity)
	if err != nil {
		r.report.failOn(err)
		return &state.Root{}
	}
	return root
}

// lineage returns an application's own record. If the application has never synced, its records under former names or roots follow.
func (r *recordReader) lineage(ctx context.Context, app *fleet.App, record *state.Record) []*state.Record {
	if record.Synced.Digest != "" {
		return []*state.Record{record}
	}
	return append([]*state.Record{record}, r.predecessors(ctx, app)...)
}

// DeclarationOf returns the part of a record that describes a declared application, without the credentials in its URLs.
func DeclarationOf(f *fleet.Fleet, app *fleet.App) state.Declaration {
	d := state.Declaration{Application: *app.Application, Project: state.Project{Name: app.ProjectName()}, Site: app.Site, Implicit: app.Parent == nil}
	spec := &d.Application.Spec
	spec.Source.RepoURL = giturl.Redact(spec.Source.RepoURL)
	spec.Sources = slices.Clone(spec.Sources)
	for i, source := range spec.Sources {
		spec.Sources[i].RepoURL = giturl.Redact(source.RepoURL)
	}
	if app.Parent != nil && app.Parent != f.Root {
		d.Parent = app.Parent.Name
	}
	if app.Set != nil {
		d.Set = app.Set.Name
		if app.Set.Spec.Strategy.DeletionOrder == "Reverse" {
			d.Step = app.Step
		}
	}
	return d
}

// Recorded returns the record that a successful sync of an application would leave.
func Recorded(f *fleet.Fleet, identity string, app *fleet.App) *state.Record {
	r := &state.Record{Root: identity, Name: app.Name, Declaration: DeclarationOf(f, app), Render: app.Digest, Installed: true, DeclarationAtLastSync: app.DeclarationDigest()}
	r.Synced.Digest, r.Declared = app.Digest, app.Digest
	if app.Project != nil {
		r.Project = state.Project{Name: app.Project.Name, Spec: app.Project.Spec, Implicit: app.Project.Implicit}
	}
	for _, o := range app.Objects.All() {
		if isManaged(o.Unstructured) {
			r.Inventory = append(r.Inventory, o.Ref())
		}
	}
	return r
}

// AppFromRecord returns an application as it was last declared, with no objects.
func AppFromRecord(r *state.Record) *fleet.App {
	ignored, _ := fleet.IgnoreRules(r.Application.Spec) // the rules were valid when they were recorded
	return &fleet.App{
		Name: r.Name, Application: new(r.Application), Project: projectFromRecord(r.Project), Site: r.Site, Ignore: ignored,
	}
}

func projectFromRecord(stored state.Project) *fleet.Project {
	project, _ := fleet.NewProject(stored.Name, stored.Spec) // on an error the project is still usable, and its invalid sync window denies every sync
	project.Implicit = stored.Implicit
	return project
}
