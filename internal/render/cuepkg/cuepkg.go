// Package cuepkg renders a CUE package.
package cuepkg

import (
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"unique"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/mod/modfile"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/render/manifest"
	"github.com/reconciler/reconciler/internal/source"
)

// expressionField names the Application's cue.expression setting.
// CUE is also given it as the expression's file name, to tell its errors apart.
const expressionField = "cue.expression"

// Package is the input of Evaluate.
type Package struct {
	Repo, Dir, ModuleRoot, CacheDir string
	Options                         api.CUE
	Prefetched                      []env.FileExchange
}

// Outcome is the result of evaluating a CUE package in a worker.
type Outcome struct {
	Objects  []exported
	Findings finding.List
	// DownloadFailed says that a module could not be downloaded, so the render should be retried.
	DownloadFailed bool
	// Ignored lists the files that CUE opened but did not use.
	Ignored []string
	// Files lists the files that the outlines refer to. The first is the package's folder.
	Files []string
}

type exported struct {
	JSON []byte
	// Outline is a packed node.
	Outline []byte
}

func (o *Outcome) report(f finding.Finding) { o.Findings = append(o.Findings, f) }

// evaluation is one render of one package.
type evaluation struct {
	shared    *Evaluator
	send      func(Request) Response
	files     moduleFS
	repo, dir string
	module    *modfile.File
	value     cue.Value // the whole package
	// fileIndex finds a file in out.Files, by CUE's name for it.
	fileIndex map[string]int
	out       Outcome
}

func newEvaluation(shared *Evaluator, p Package, send func(Request) Response) *evaluation {
	view := env.NewFiles(func(request env.FileRequest) env.FileResponse { return send(Request{File: request}).File })
	view.Preload(p.Prefetched)
	files := moduleFS{
		view: view, root: p.ModuleRoot, dir: p.Dir,
		registry: newRegistry(p.CacheDir), encodingErrors: &encodingErrors{}, loaded: &atomic.Bool{},
	}
	return &evaluation{
		shared: shared, send: send, files: files, repo: p.Repo, dir: p.Dir,
		fileIndex: map[string]int{}, out: Outcome{Files: []string{p.Dir}},
	}
}

// Render evaluates the package in dir, and returns every object within it.
func Render(e *env.Env, dir string, options api.CUE) manifest.Output {
	return render(e, dir, options, &Evaluator{})
}

// render uses local only if there are no workers.
func render(e *env.Env, dir string, options api.CUE, local *Evaluator) manifest.Output {
	p := Package{Repo: e.View.Snapshot().Repo, Dir: dir, ModuleRoot: moduleRoot(e.View, dir), CacheDir: e.Tools().CacheDir, Options: options}
	p.Prefetched = prefetch(e, p.ModuleRoot, dir)
	respond := func(request Request) Response { return serve(e, request) }
	outcome, findings := env.Evaluate(e, object.Position{File: e.View.Label(dir)}, local.Evaluate, p, respond)
	if outcome.DownloadFailed {
		e.MarkTransient()
	}
	for _, name := range outcome.Ignored {
		e.Usage.MarkUnused(name)
	}
	labels := make([]string, len(outcome.Files))
	for i, name := range outcome.Files {
		labels[i] = e.View.Label(name)
	}
	out := manifest.Output{Findings: append(findings, outcome.Findings...)}
	for _, o := range outcome.Objects {
		from := &origin{labels, unique.Make(string(o.Outline))}
		var content any
		if err := kjson.Unmarshal(o.JSON, &content); err != nil {
			out.Report(finding.At(from.Locate(nil), "%v", err))
			continue
		}
		out.Add(manifest.Objects(content, from))
	}
	if options.Expression != "" && len(out.Objects)+len(out.Findings) == 0 {
		out.Report(finding.InSetting(expressionField, "holds no objects").As(finding.Warning))
	}
	if out.Findings.Failed() {
		return manifest.Output{Findings: out.Findings, Unparsed: newEvaluation(local, p, respond).texts(), MayHideAnything: true}
	}
	return out
}

// Evaluator evaluates packages in a worker, one at a time, and keeps what they have in common. Its zero value is ready to use.
type Evaluator struct {
	imports importCache
	module  moduleCache
}

// Evaluate evaluates a package.
func (v *Evaluator) Evaluate(p Package, send func(Request) Response) Outcome {
	e := newEvaluation(v, p, send)
	defer e.files.registry.close()
	e.evaluate(p.Options)
	if causes := e.files.encodingErrors.findings; causes != nil {
		e.out = Outcome{Findings: causes.Sorted()}
	}
	e.out.DownloadFailed = e.files.registry.failed.Load()
	return e.out
}

// moduleRoot returns the nearest folder with a cue.mod, or else dir itself.
func moduleRoot(view *source.View, dir string) string {
	for root := dir; ; root = path.Dir(root) {
		if view.Is(path.Join(root, "cue.mod"), source.Dir) {
			return root
		}
		if root == "." {
			return dir
		}
	}
}

func (e *evaluation) evaluate(options api.CUE) {
	instance := e.load(options)
	if instance.Err != nil {
		e.failLoad(instance.Err, options)
		return
	}
	e.checkSkippedFiles(instance, options)
	for _, loaded := range append(instance.Dependencies(), instance) {
		for _, file := range slices.Concat(loaded.IgnoredFiles, loaded.OrphanedFiles) {
			e.out.Ignored = append(e.out.Ignored, strings.TrimPrefix(file.Filename, "/"))
		}
	}
	evaluator := cuecontext.New()
	e.value = evaluator.BuildInstance(instance)
	value := e.value
	if options.Expression != "" && value.Err() == nil {
		value = evaluator.CompileString(options.Expression,
			cue.Filename(expressionField), cue.Scope(value), cue.ImportPath(instance.ID()), cue.InferBuiltins(true))
		value = cue.Dereference(value) // so that positions point at the definition, not at the expression
	}
	// Be as strict as `cue export`: a value that is not concrete may hide objects.
	if err := value.Validate(cue.Concrete(true), cue.Final()); err != nil {
		e.fail(err)
		return
	}
	e.collect(value)
}

// checkSkippedFiles reports the files that CUE silently ignores, since their objects would be pruned.
func (e *evaluation) checkSkippedFiles(instance *build.Instance, options api.CUE) {
	entries, _ := e.files.view.ReadDir(e.dir) // ignore the error: CUE has just listed this folder
	for _, entry := range entries {
		name := path.Join(e.dir, entry.Name)
		at := object.Position{File: e.files.view.Label(name), Line: 1}
		switch extension := path.Ext(name); {
		case !strings.EqualFold(extension, ".cue") || strings.ContainsAny(entry.Name[:1], "._"):
		case extension != ".cue":
			e.out.report(finding.At(at, "CUE reads only files that end in .cue").WithFix("rename the file"))
		case options.Package == "" && instance.PkgName != "" && instance.PkgName != "_" && e.lacksPackage(name):
			e.out.report(finding.At(at, "has no package clause, so CUE would leave it out").WithFix("start it with: package %s", instance.PkgName))
		}
	}
}

func (e *evaluation) lacksPackage(name string) bool {
	text, _ := e.files.ReadFile(name) // a failed read is reported later, through View.ReadErrors
	file, err := parser.ParseFile(name, text, parser.PackageClauseOnly)
	return err == nil && file.PackageName() == "" && !strings.Contains(string(text), "@ignore(")
}

// texts returns the text of the .cue files in the package's folder, and of any others that CUE has read.
func (e *evaluation) texts() []string {
	names := e.files.view.ReadSoFar()
	entries, _ := e.files.view.ReadDir(e.dir)
	for _, entry := range entries {
		names = append(names, path.Join(e.dir, entry.Name))
	}
	var texts []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if strings.EqualFold(path.Ext(name), ".cue") {
			text, _ := e.files.ReadFile(name) // a failed read is reported later, through View.ReadErrors
			texts = append(texts, string(text))
		}
	}
	return texts
}
