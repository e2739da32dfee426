// Package fleet turns a root into its applications, with their projects and
// destinations resolved and their objects rendered and checked.
//
// Start at Loader.Load, which lists the stages. isolation.go has the rules that isolate tenants.
package fleet

import (
	"cmp"
	"slices"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/isolate"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

// Fleet is everything that a root declares at one moment: its applications, projects and settings. It is never modified.
type Fleet struct {
	// Identity tells this root from others that use the same cluster: the Root object's name, or else the URL and folder.
	// Name is for display.
	Identity, Name string
	Commit         object.Commit
	// Root is the implicit application of the root folder. It is in Apps only if it has objects or errors.
	Root *App
	// Apps is sorted by name.
	Apps      []*App
	Projects  map[string]*Project
	Sets      map[string]*Set
	Pipelines []*Pipeline
	Config    *Config
	// ArgoNamespace is the namespace that Config was read from.
	ArgoNamespace string
	// Workers are the sandboxed processes that evaluate code from the repository.
	Workers *isolate.Pool
	// Findings holds the findings that belong to no single application.
	Findings    finding.List
	constraints []object.Object
	// heads holds the revisions that the applications' sources are at. An App may come from an earlier fleet, so ask CommitOf and Reads.
	heads heads
	// layout is shared with the fleets that updates make from this one. It is nil for a fleet that was rebuilt from records.
	layout *layout
	queue  queue
	// chunks holds a hash for each chunkSize applications, so that an update hashes few again.
	chunks      []digest.Sum
	fingerprint string
	survey      func() *lostfiles.Survey
	// Partial says that applications may be missing from Apps.
	// Either a declaration was rejected, or an application that may declare others has failed to render or is still rendering.
	Partial bool
	// incompleteParents lists the parents of the applications that may be missing.
	incompleteParents []*App
	isIncomplete      map[*App]bool
	// hasErrors says that applications may be missing because of an error. Unlike Partial, it does not depend on how fast renders finish.
	hasErrors bool
	pending   []Pending
	// Unevaluated says that an ApplicationSet was not fully expanded, for example because the load is offline.
	Unevaluated bool
}

func (f *Fleet) report(findings ...finding.Finding) { f.Findings = append(f.Findings, findings...) }

// App returns the application of that name, or nil.
func (f *Fleet) App(name string) *App {
	if i, found := f.position(name); found {
		return f.Apps[i]
	}
	return nil
}

func (f *Fleet) position(name string) (int, bool) {
	return slices.BinarySearchFunc(f.Apps, name, func(a *App, name string) int { return cmp.Compare(a.Name, name) })
}

// Declarations returns the objects that the reconciler acts on itself instead of applying them: the Root,
// AppProjects, ApplicationSets, Constraints, Pipelines and the selected Applications.
func (f *Fleet) Declarations(selected func(app string) bool) []object.Object {
	all := slices.Clone(f.constraints)
	if root := f.Root.Declaration(); root.GetKind() == "Root" && root.GetAPIVersion() != "" {
		all = append(all, root)
	}
	for _, p := range f.Projects {
		if !p.Implicit {
			all = append(all, p.declaration)
		}
	}
	for _, p := range f.Pipelines {
		all = append(all, p.declaration)
	}
	for _, set := range f.Sets {
		all = append(all, set.object)
	}
	for _, app := range f.Apps {
		if app.Parent != nil && selected(app.Name) {
			all = append(all, app.Declaration())
		}
	}
	return all
}

// DeclaredBy returns the application for an Application's key, or all generated applications for an ApplicationSet's key.
func (f *Fleet) DeclaredBy(key object.Key) []*App {
	name := instanceName(key, f.ArgoNamespace)
	if key.Kind == "ApplicationSet" {
		return slices.DeleteFunc(slices.Clone(f.Apps), func(app *App) bool { return app.Set == nil || app.Set.Name != name })
	}
	if app := f.App(name); app != nil {
		return []*App{app}
	}
	return nil
}

// Names returns the applications' names.
func (f *Fleet) Names() []string {
	names := make([]string, len(f.Apps))
	for i, app := range f.Apps {
		names[i] = app.Name
	}
	return names
}

// markChildrenFailed records that, because of an error, applications that the parent declares may be missing from the fleet.
func (f *Fleet) markChildrenFailed(parent *App) {
	f.hasErrors = true
	f.markChildrenUnknown(parent)
}

// markChildrenUnknown records that a parent may declare more applications than the fleet has.
func (f *Fleet) markChildrenUnknown(parent *App) {
	f.Partial = true
	if !f.isIncomplete[parent] {
		f.isIncomplete[parent] = true
		f.incompleteParents = append(f.incompleteParents, parent)
	}
}
