package promote

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/fleet/lostfiles"
	"github.com/reconciler/reconciler/internal/source"
)

// file is one that an application is made from. isOwn says that it is meant for that application alone: it declares it, is a values file
// of its stage, or is in its folder, unless that is a chart which such a file configures.
type file struct {
	snapshot *source.Snapshot
	name     string
	text     []byte
	isOwn    bool
	// declares says that it goes into the Application, and not into the objects.
	declares bool
}

// encrypted matches what SOPS writes. It signs a file's plain values too, so none may be edited.
var encrypted = regexp.MustCompile(`mac"?\s*[:=]\s*"?ENC\[`)

// filesOf returns the files of an application's render, of its declaration, and of its parents' declarations.
func filesOf(f *fleet.Fleet, app *fleet.App) (files []file, failure error) {
	add := func(sources []lostfiles.Source, declares bool, isOwn func(lostfiles.Source, string) bool) {
		for _, s := range sources {
			for _, name := range slices.Sorted(maps.Keys(s.Read)) {
				text, err := s.Snapshot.View().ReadFile(name)
				failure = cmp.Or(failure, err)
				if !encrypted.Match(text) {
					files = append(files, file{s.Snapshot, name, text, isOwn(s, name), declares})
				}
			}
		}
	}
	add(f.Files().Render(app).Sources, false, func(s lostfiles.Source, name string) bool {
		if values := stageValues(app, s.Dir); len(values) > 0 {
			return slices.Contains(values, name)
		}
		return s.Dir == "." || strings.HasPrefix(name, s.Dir+"/")
	})
	for a := app; a.Parent != nil; a = a.Parent {
		add(f.Files().Declaring(a), true, func(lostfiles.Source, string) bool { return a == app })
	}
	return files, failure
}

// filesOfOthers returns the files, by repository and path, that applications other than the targets are rendered from.
func filesOfOthers(f *fleet.Fleet, targets []string) map[[2]string]bool {
	files := map[[2]string]bool{}
	for _, app := range f.Apps {
		for _, s := range f.Files().Render(app).Sources {
			for name := range s.Read {
				if s.Uses(name) && !slices.Contains(targets, app.Name) {
					files[[2]string{s.Snapshot.Repo, name}] = true
				}
			}
		}
	}
	return files
}

// valueFiles returns the paths of an application's values files, if its chart is in dir.
func valueFiles(app *fleet.App, dir string) (names []string) {
	for _, from := range app.Spec.AllSources() {
		for _, name := range from.Helm.ValueFiles {
			if ref, rest, _ := strings.Cut(name, "/"); ref == "" || strings.HasPrefix(ref, "$") {
				names = append(names, path.Clean(rest))
			} else {
				names = append(names, path.Join(dir, name))
			}
		}
	}
	return names
}

var sharedName = regexp.MustCompile(`(^|[/._-])(common|base|defaults?|global|shared)[/._-]`)

// stageValues returns the values files that seem to be for the application's stage alone.
func stageValues(app *fleet.App, dir string) []string {
	return slices.DeleteFunc(valueFiles(app, dir), func(name string) bool {
		return name == path.Join(dir, "values.yaml") || sharedName.MatchString(strings.TrimPrefix(name, dir+"/"))
	})
}

// foreignStage returns a values file or a kustomization that lies beside the application's, and that nothing in this root reads, or "".
// Many repositories have a root for each stage. Such a file is then all that shows that a chart or a base is shared.
func foreignStage(f *fleet.Fleet, app *fleet.App) string {
	for _, s := range f.Files().Render(app).Sources {
		names := stageValues(app, s.Dir)
		for _, name := range konfig.RecognizedKustomizationFileNames() {
			names = append(names, path.Join(s.Dir, name))
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return s.Read[name] == "" }) {
			for _, twin := range twins(s.Snapshot.View(), name) {
				if !f.Files().Survey().Uses(s.Snapshot.Repo, twin) {
					return s.Snapshot.Label(twin)
				}
			}
		}
	}
	return ""
}

// twins returns the files whose path differs from a file's in one folder's name or, for a values file, in its own.
func twins(view *source.View, name string) (found []string) {
	parts := strings.Split(name, "/")
	for i := range parts {
		entries, _ := view.ReadDir(path.Join(".", path.Join(parts[:i]...))) // the render has read below it
		for _, entry := range entries {
			twin := path.Join(slices.Concat(parts[:i], []string{entry.Name}, parts[i+1:])...)
			isValues := isYAML(entry.Name) && entry.Name != "Chart.yaml" && !slices.Contains(konfig.RecognizedKustomizationFileNames(), parts[i])
			if twin != name && (i < len(parts)-1 || isValues) && view.Is(twin, source.File) {
				found = append(found, twin)
			}
		}
	}
	return found
}
