package fleet

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/render"
	"github.com/reconciler/reconciler/internal/source"
)

// layout is what a full load finds out about the fleet as a whole. An update is possible only if it leaves all of this true.
type layout struct {
	observed    *observations
	definitions definitions
	constraints []ownedConstraint
	// referenced holds the kinds that fields of other objects name.
	referenced map[schema.GroupKind]bool
	hasSaaS    bool
	// structure holds what was read outside renders: the files of git generators, and the schemas of providers.
	structure []readFiles
	// needsRetry says that something has failed for a reason that may pass, and that only a full load tries it again.
	needsRetry bool

	clusters []string
	awaited  map[string]bool
	// unstable names the applications whose files may change without a commit, such as those of a submodule that could not be fetched.
	unstable []string
}

type readFiles struct {
	key    repositoryKey
	inputs source.Inputs
}

// describe completes the layout at the end of a load.
func (l *layout) describe(f *Fleet, schemaFiles *source.View) {
	l.referenced, l.awaited = map[schema.GroupKind]bool{}, map[string]bool{}
	l.structure = []readFiles{{rootKey(), schemaFiles.Inputs()}}
	for _, set := range f.Sets {
		for _, opened := range set.opened {
			l.structure = append(l.structure, readFiles{opened.key, opened.view.Inputs()})
		}
	}
	clusters, afters := map[string]bool{}, map[string]bool{}
	for _, app := range f.Apps {
		clusters[app.Site.Cluster] = true
		l.awaited[app.Name] = l.awaited[app.Name] || app.LeadsWave
		awaited := app.Spec.DependsOn
		if !afters[app.afterDigest] {
			afters[app.afterDigest] = true
			awaited = app.Prerequisites()
		}
		for _, name := range awaited {
			l.awaited[name] = true
		}
		for _, r := range app.references {
			l.referenced[schema.GroupKind{Group: r.to.Group, Kind: r.to.Kind}] = true
		}
		l.needsRetry = l.needsRetry || app.isTransient()
		if app.isUnstable() {
			l.unstable = append(l.unstable, app.Name)
		}
	}
	maps.DeleteFunc(l.awaited, func(_ string, awaited bool) bool { return !awaited })
	l.needsRetry = l.needsRetry || f.Root.isTransient() || f.Root.isUnstable()
	l.clusters = slices.Sorted(maps.Keys(clusters))
}

// results returns the renders of an application's sources.
func (a *App) results() []*render.Result {
	if a.rendered == nil {
		return nil
	}
	return a.rendered.parts
}

func (a *App) isTransient() bool {
	return slices.ContainsFunc(a.results(), func(r *render.Result) bool { return r.Inputs.Transient })
}

// isUnstable reports whether an application has failed in a way that its files do not explain.
func (a *App) isUnstable() bool {
	if a.rendered == nil {
		return a.admittedBy != nil
	}
	return slices.ContainsFunc(a.results(), func(r *render.Result) bool { return r.Findings.Failed() && !r.Inputs.IsDirect() })
}

// seal completes a fleet whose applications are final.
func (f *Fleet) seal(at heads) {
	f.heads = at
	f.fingerprint = f.computeFingerprint()
	f.survey = sync.OnceValue(f.Files().newSurvey)
}

// IsUpdateOf reports whether the fleet has the same declarations as another, because no full load has come between them.
func (f *Fleet) IsUpdateOf(other *Fleet) bool { return f.layout != nil && f.layout == other.layout }

// Clusters returns the sorted names of the clusters that the applications go to. The management cluster's name is "".
func (f *Fleet) Clusters() []string { return cmp.Or(f.layout, &layout{}).clusters }

// Awaited reports whether any application waits for this one, or for its objects in a queue.
func (f *Fleet) Awaited(name string) bool {
	app := f.App(name)
	return (f.layout != nil && f.layout.awaited[name]) || (app != nil && len(app.Index().Queued) > 0)
}

// Changes yields the applications that are not shared between two fleets, in order, as they were and as they are.
// One of the two is nil for an application that was added or removed. before may be nil.
func Changes(before, after *Fleet) iter.Seq2[*App, *App] {
	return func(yield func(was, is *App) bool) {
		old, current := cmp.Or(before, &Fleet{}).Apps, after.Apps
		for len(old)+len(current) > 0 {
			var was, is *App
			switch {
			case len(old) > 0 && len(current) > 0 && (old[0] == current[0] || old[0].Name == current[0].Name):
				was, is = old[0], current[0]
				old, current = old[1:], current[1:]
			case len(current) == 0 || (len(old) > 0 && old[0].Name < current[0].Name):
				was, old = old[0], old[1:]
			default:
				is, current = current[0], current[1:]
			}
			if was != is && !yield(was, is) {
				return
			}
		}
	}
}
