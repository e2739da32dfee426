package fleet

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/footprint"
	"github.com/reconciler/reconciler/internal/render"
	"github.com/reconciler/reconciler/internal/source"
)

// maxSharedFiles limits provenance.shared: the files, such as Helm values, that may affect every child application.
const maxSharedFiles = 50

// Files tells which files a fleet was made from.
type Files struct{ fleet *Fleet }

// Files returns the view of the fleet's files.
func (f *Fleet) Files() Files { return Files{f} }

// provenance records which files an application was rendered from.
type provenance struct {
	sources []fetchedSource
	// asParent and footprint are computed on first use, since only the applications that declare others need them.
	once      sync.Once
	asParent  *declaringFiles
	footprint footprintCache
}

// declaringFiles serves the DeclaredIn of an application's children.
type declaringFiles struct {
	// shared lists the files that hold no object themselves, such as Helm values, and so may affect every child.
	// allShared has no limit, and also has the files that a chart may or may not have read.
	shared, allShared []string
	// byLabel maps a file's name in messages to its path in the repository, if the two differ.
	byLabel map[string]string
}

// footprintCache holds the footprint of a render, which several loads may share.
// It caches no error, since a later load may have a commit that can be read.
type footprintCache struct {
	result memo.Map[struct{}, footprint.Footprint]
}

func (c *footprintCache) get(render func() lostfiles.Render) (footprint.Footprint, error) {
	return c.result.Try(struct{}{}, func() (footprint.Footprint, error) { return render().Footprint() })
}

// fetchedSource is one source of an application. Its result is nil for a ref source, which only provides files to others.
type fetchedSource struct {
	snapshot *source.Snapshot
	key      repositoryKey
	dir, ref string
	result   *render.Result
	// chart is set for a source in a chart repository.
	chart Chart
}

// Render returns the files that the application's render read, and the cluster APIs that its charts checked for.
func (x Files) Render(app *App) lostfiles.Render {
	p := app.provenance
	if p == nil {
		return lostfiles.Render{}
	}
	render := lostfiles.Render{APIs: map[string]bool{}}
	for _, s := range p.sources {
		if s.result != nil {
			maps.Copy(render.APIs, s.result.Inputs.APIs)
		}
		if s.snapshot != nil {
			s.snapshot = x.fleet.heads.current(s.key, s.snapshot)
			render.Sources = append(render.Sources, p.describe(s))
		}
	}
	return render
}

func (p *provenance) describe(s fetchedSource) lostfiles.Source {
	described := lostfiles.Source{Snapshot: s.snapshot, Read: map[string]string{}, TakesSettings: s.ref != ""}
	if s.result != nil {
		described.Dir, described.Read, described.Inert = s.dir, s.result.Inputs.Files.Blobs(), s.result.Inputs.Unused
		// A plugin reads its whole repository, so drop the unused files outside the source's folder.
		maps.DeleteFunc(described.Read, func(name, _ string) bool {
			return described.Inert[name] && s.dir != "." && !strings.HasPrefix(name, s.dir+"/")
		})
		isPlugin := !slices.ContainsFunc(s.result.Inputs.Files.Files(), described.Uses) // none of its files counts as used
		isChart := described.Read[path.Join(s.dir, "Chart.yaml")] != ""
		described.TakesSettings = described.TakesSettings || isPlugin || isChart
	}
	for _, other := range p.sources {
		if other.result != nil && s.ref != "" {
			maps.Copy(described.Read, other.result.Inputs.RefFiles(s.ref).Blobs())
		}
	}
	return described
}

// Searched returns the folders in which a set's git generators have looked.
func (x Files) Searched(set *Set) lostfiles.Render {
	render := lostfiles.Render{Sources: slices.Clone(set.searched())}
	for i, s := range render.Sources {
		if at := slices.IndexFunc(set.opened, func(v openedView) bool { return v.view.Snapshot() == s.Snapshot }); at >= 0 {
			render.Sources[i].Snapshot = x.fleet.heads.current(set.opened[at].key, s.Snapshot)
		}
	}
	return render
}

func (s *Set) findSearched() (sources []lostfiles.Source) {
	for _, search := range s.generated.Searches {
		sources = append(sources, lostfiles.Source{Snapshot: search.View.Snapshot(), Dir: search.Dir, Read: search.View.Inputs().Blobs(), TakesSettings: true})
	}
	return sources
}

// DeclaredIn returns the files that an application's declaration was rendered from. It is empty for the root application.
func (x Files) DeclaredIn(app *App) (footprint.Footprint, error) {
	if app.Parent == nil || app.Parent.provenance == nil {
		return footprint.Footprint{}, nil
	}
	whole, err := app.Parent.provenance.footprint.get(func() lostfiles.Render { return x.Render(app.Parent) })
	if err != nil {
		return footprint.Footprint{}, err
	}
	files, label := x.asParent(app.Parent), app.declaration.position().File
	declared := whole.Only(append([]string{cmp.Or(files.byLabel[label], label)}, files.shared...))
	if len(app.generatedFrom) == 0 {
		return declared, nil
	}
	generated, err := app.Set.footprint.get(func() lostfiles.Render { return x.Searched(app.Set) })
	return declared.Union(generated.Only(app.generatedFrom)), err
}

// SameNames reports whether an application's files have the same paths as in an earlier fleet.
func (x Files) SameNames(app *App, earlier Files, was *App) bool {
	return slices.Equal(x.names(app), earlier.names(was))
}

func (x Files) names(app *App) []string {
	names := slices.Clone(app.generatedFrom)
	if app.Parent != nil && app.Parent.provenance != nil {
		names = append(names, app.declaration.position().File)
		names = append(names, x.asParent(app.Parent).shared...)
	}
	for _, s := range x.Render(app).Sources {
		names = append(names, slices.Sorted(maps.Keys(s.Read))...)
	}
	return names
}

// Declaring returns the files that may have gone into an application's declaration, as far as its parent and its set have read them.
func (x Files) Declaring(app *App) []lostfiles.Source {
	if app.Parent == nil || app.Parent.provenance == nil {
		return nil
	}
	files, label := x.asParent(app.Parent), app.declaration.position().File
	names := slices.Concat(files.allShared, app.generatedFrom, []string{cmp.Or(files.byLabel[label], label)})
	sources := x.Render(app.Parent).Sources
	if app.Set != nil {
		sources = append(x.Searched(app.Set).Sources, sources...)
	}
	for i := range sources {
		sources[i].Read = maps.Clone(sources[i].Read) // a set's applications share its lists
		maps.DeleteFunc(sources[i].Read, func(name, _ string) bool { return !slices.Contains(names, name) })
	}
	return sources
}

func (x Files) asParent(parent *App) *declaringFiles {
	p := parent.provenance
	p.once.Do(func() { p.asParent = x.findDeclaringFiles(parent) })
	return p.asParent
}

func (x Files) findDeclaringFiles(parent *App) *declaringFiles {
	files, render := &declaringFiles{byLabel: map[string]string{}}, x.Render(parent)
	hasObjects := map[string]bool{}
	for _, o := range parent.rendered.all() {
		hasObjects[o.Origin.Locate(nil).File] = true
	}
	for _, s := range render.Sources {
		for name := range s.Read {
			label := s.Snapshot.Label(name)
			if label != name {
				files.byLabel[label] = name
			}
			if !hasObjects[label] {
				files.allShared = append(files.allShared, name)
			}
			if !hasObjects[label] && s.Uses(name) {
				files.shared = append(files.shared, name)
			}
		}
	}
	slices.Sort(files.shared)
	files.shared = files.shared[:min(len(files.shared), maxSharedFiles)]
	return files
}

// Former returns the sources of an application that was removed from Git, as far as the fleet still reads their repositories.
func (x Files) Former(app *App) (render lostfiles.Render) {
	for _, from := range app.Spec.AllSources() {
		for key, h := range x.fleet.heads {
			if h.snapshot != nil && key.url == from.RepoURL && cmp.Or(key.revision, "HEAD") == cmp.Or(from.TargetRevision, "HEAD") {
				render.Sources = append(render.Sources, lostfiles.Source{Snapshot: h.snapshot, Dir: x.formerDir(from)})
				break
			}
		}
	}
	return render
}

// formerDir returns a source's folder, or "" if that is the whole repository.
func (x Files) formerDir(from api.Source) string {
	dir := path.Join(".", from.Path)
	if root := x.fleet.Root.provenance; from.RepoURL == "." && root != nil {
		dir = path.Join(root.sources[0].dir, dir)
	}
	if dir == "." || !fs.ValidPath(dir) {
		return ""
	}
	return dir
}

// Survey tells which files the fleet's applications and ApplicationSets use.
func (x Files) Survey() *lostfiles.Survey {
	if x.fleet.survey == nil {
		return lostfiles.NewSurvey(nil)
	}
	return x.fleet.survey()
}

func (x Files) newSurvey() *lostfiles.Survey {
	sources := x.Render(x.fleet.Root).Sources
	for _, app := range x.fleet.Apps {
		sources = append(sources, x.Render(app).Sources...)
	}
	for _, set := range x.fleet.Sets {
		sources = append(sources, x.Searched(set).Sources...)
	}
	return lostfiles.NewSurvey(sources)
}
