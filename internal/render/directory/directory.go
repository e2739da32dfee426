// Package directory renders a plain folder, which may mix YAML, JSON, Jsonnet and a CUE package.
package directory

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/reconciler/reconciler/internal/base/glob"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/cuepkg"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/render/jsonnet"
	"github.com/reconciler/reconciler/internal/render/manifest"
	"github.com/reconciler/reconciler/internal/render/sops"
	"github.com/reconciler/reconciler/internal/source"
)

// OverridePrefix starts the names of the files that override a source's settings.
const OverridePrefix = ".argocd-source"

type walker struct {
	env              *env.Env
	top              string
	options          api.Directory
	include, exclude *regexp.Regexp
	visited          map[string]bool
	budget           manifest.Budget
	out              manifest.Output
	// skipped lists the files that hold no object. hasPrograms says that there is CUE or Jsonnet, which may import those.
	skipped     []string
	hasPrograms bool
}

// Render reads the manifests in dir.
func Render(e *env.Env, dir string, options api.Directory) manifest.Output {
	w := &walker{env: e, top: dir, options: options, visited: map[string]bool{}}
	w.include, w.exclude = w.glob("include", options.Include), w.glob("exclude", options.Exclude)
	if !w.out.Findings.Failed() {
		w.walk(".")
	}
	if !w.hasPrograms {
		for _, name := range w.skipped {
			e.Usage.MarkUnused(name)
		}
	}
	return w.out
}

func (w *walker) glob(field, pattern string) *regexp.Regexp {
	if pattern == "" {
		return nil
	}
	compiled, ok := glob.Compile(pattern)
	if !ok {
		w.out.Report(finding.InSetting("directory."+field, "%q is not a glob", pattern).WithFix("close its brackets"))
	}
	return compiled
}

func (w *walker) selected(name string) bool {
	return (w.include == nil || w.include.MatchString(name)) && (w.exclude == nil || !w.exclude.MatchString(name))
}

// walk reads the manifests in dir, which is relative to the source's folder.
func (w *walker) walk(dir string) {
	full := path.Join(w.top, dir)
	resolved, _, _ := w.env.View.Stat(full) // ignore the error: ReadDir below reports it
	if w.visited[resolved] {
		return
	}
	w.visited[resolved] = true
	entries, err := w.env.View.ReadDir(full)
	if err != nil {
		w.out.Report(manifest.ReadError(err))
	}
	hasCUE := false
	for _, entry := range entries {
		if w.mustStop() {
			return
		}
		name := path.Join(dir, entry.Name)
		switch {
		case w.isFolder(name, entry):
			if w.options.Recurse && entry.Name != "cue.mod" {
				w.walk(name)
			}
		case !w.selected(name), strings.HasPrefix(entry.Name, OverridePrefix), entry.Name == ".sops.yaml":
		case strings.EqualFold(path.Ext(name), ".cue"):
			hasCUE = true
		default:
			w.file(path.Join(w.top, name))
		}
	}
	if hasCUE {
		w.hasPrograms = true
		w.out.Add(cuepkg.Render(w.env, full, api.CUE{}))
	}
}

// mustStop reports whether the render is canceled or over its size limit. In both cases w.out has an error, so nothing gets pruned.
func (w *walker) mustStop() bool {
	err := w.env.Context().Err()
	if err != nil {
		w.out.Report(finding.InSetting("", "%v", err))
	}
	return err != nil || w.budget.Exceeded()
}

// isFolder reports whether an entry is a folder. A symlink to a folder counts only if the walk is recursive and selects that name.
func (w *walker) isFolder(name string, entry source.Entry) bool {
	if entry.Type == source.Link && w.options.Recurse && w.selected(name) {
		return w.env.View.Is(path.Join(w.top, name), source.Dir)
	}
	return entry.Type == source.Dir || entry.Type == source.Submodule
}

// accidentalSuffix matches what an editor's save dialog may append to a name. Other suffixes, such as .bak, are deliberate.
var accidentalSuffix = regexp.MustCompile(`(?i)\.(ya?ml|json)(\.txt|\s+)$`)

func (w *walker) file(name string) {
	at := object.Position{File: w.env.View.Label(name)}
	if strings.EqualFold(path.Ext(name), ".jsonnet") {
		w.hasPrograms = true
		w.out.Add(jsonnet.Render(w.env, w.top, name, w.options.Jsonnet))
		return
	}
	if !manifest.IsManifestName(name) && !w.options.DisableExtensionFilter {
		if m := accidentalSuffix.FindStringSubmatch(name); m != nil {
			w.out.Report(finding.At(at, "skipped, since its name ends in %q", m[2]).WithFix("rename it, or exclude it").As(finding.Warning))
		}
		return
	}
	content, err := w.env.View.ReadFile(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(path.Base(name), ".#"): // ignore the dangling symlink that Emacs uses as a lock file
	case errors.Is(err, fs.ErrNotExist):
		w.out.Report(finding.At(at, "is a link to a file that does not exist").WithFix("fix or remove the link"))
	case err != nil:
		w.out.Report(manifest.ReadError(err))
	default:
		read := refuseKustomization(name, at, w.read(at.File, content))
		if len(read.Objects) == 0 && !read.Findings.Failed() && !read.MayHideAnything {
			w.skipped = append(w.skipped, name)
		}
		w.out.Add(read)
	}
}

func (w *walker) read(file string, content []byte) manifest.Output {
	if errs := w.budget.Add(file, content); errs != nil {
		return manifest.Output{Findings: errs, MayHideAnything: true}
	}
	text, findings := manifest.Text(file, content)
	if findings.Failed() || manifest.IsSkipped(text) {
		return manifest.Read(file, content)
	}
	plain, findings := sops.Decrypt(w.env, file, text)
	if findings.Failed() {
		return manifest.Output{Findings: findings, Unparsed: []string{string(text)}, MayHideAnything: true}
	}
	// Offline and without the key, a file whose objects have encrypted names yields nothing, so any object may be missing.
	if plain == nil {
		return manifest.Output{MayHideAnything: w.env.Pass.Incomplete}
	}
	return manifest.Read(file, plain)
}

// refuseKustomization turns the output for a file into an error if the file is a kustomization, or a misnamed one such as
// kustomisation.yaml. Silently skipping a misnamed one would prune all its resources.
func refuseKustomization(name string, at object.Position, read manifest.Output) manifest.Output {
	names, base := konfig.RecognizedKustomizationFileNames(), path.Base(name)
	if _, near := finding.Nearest(base, names); !near || read.Findings.Failed() {
		return read
	}
	isKustomize := func(o object.Object) bool { return strings.HasPrefix(o.GetAPIVersion(), "kustomize.config.k8s.io/") }
	declared := slices.ContainsFunc(read.Objects, isKustomize)
	switch exact := slices.Contains(names, base); {
	case exact && declared:
		return manifest.Failure(finding.At(at, "is a kustomization, but its folder is read as plain files").
			WithFix("point an Application without source.directory at that folder, or exclude it"))
	case !exact && (declared || len(read.Objects) == 0):
		return manifest.Failure(finding.At(at, "is not a name that kustomize reads").WithFix("rename it to kustomization.yaml"))
	}
	return read
}
