package fleet

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/render/manifest"
	"github.com/reconciler/reconciler/internal/source"
)

// readRoot renders the root folder, and returns a fleet that has only the root application.
func (r *renderer) readRoot(ctx context.Context, snapshot *source.Snapshot) (*Fleet, error) {
	root := r.repos.root
	r.identity = root.Identity()
	defaultProject := implicitProject()
	rendered, declared, err := r.renderRoot(ctx, snapshot, r.rootApp(root.Name(), api.RootSpec{}, defaultProject))
	if err != nil {
		return nil, err
	}
	name, spec := root.Name(), api.RootSpec{}
	placeholder := &declaration{Packed: object.Pack(object.New(map[string]any{}, object.Position{File: snapshot.Label(root.Dir)}))}
	if declared != nil {
		r.identity = declared.name
		name, spec = declared.name, declared.root.Spec
	}
	app := r.rootApp(name, spec, defaultProject)
	app.declaration, app.commit, app.rendered = cmp.Or(declared, placeholder), snapshot.Commit, rendered
	app.provenance = &provenance{sources: []fetchedSource{{snapshot: snapshot, key: rootKey(), dir: root.Dir, result: rendered.parts[0]}}}
	app.reads = []Read{r.repos.readOf(&app.Spec.Source, snapshot, nil)}
	app.reads[0].key = rootKey()
	r.recordLedger(app, &app.Spec.Source, rendered.parts[0])
	for _, f := range rendered.Findings {
		if f.File == "" && declared != nil {
			f = relocate(declared.Unpack(), object.At("spec"), f)
		}
		app.report(f)
	}
	f := &Fleet{
		Identity: r.identity, Name: name, Commit: snapshot.Commit, Root: app, Projects: map[string]*Project{}, Sets: map[string]*Set{},
		Config: r.config, ArgoNamespace: r.options.ArgoNamespace, Workers: r.options.Tools.Workers, Findings: slices.Clone(r.config.warnings),
		isIncomplete: map[*App]bool{},
	}
	return f, nil
}

// renderRoot renders the root folder once to find the Root object, and again if that object changes how to render.
func (r *renderer) renderRoot(ctx context.Context, snapshot *source.Snapshot, app *App) (*rendering, *declaration, error) {
	plain := render.IsPlain(snapshot.View(), r.repos.root.Dir)
	if len(r.options.Values) > 0 && !render.IsChart(snapshot.View(), r.repos.root.Dir) {
		return nil, nil, errors.New("--values is only for a root that is a Helm chart")
	}
	policy := rootPolicy()
	h := r.hostFor(app, &app.Spec.Source, snapshot.Commit, policy)
	read := func(options api.Directory) *rendering {
		options.Recurse = options.Recurse || (r.options.Recursive && plain)
		request := render.Request{Snapshot: snapshot, Dir: r.repos.root.Dir, Format: api.Format{Directory: options, Helm: api.Helm{ValueFiles: r.options.Values}}}
		result, err := r.cache.results.Render(ctx, h, request, policy)
		var rendered *rendering
		if err == nil {
			rendered, err = r.combine(ctx, policy, true, result)
		}
		if err != nil { // the render crashed or was cancelled
			out := manifest.Failure(finding.InSetting("", "%v", err))
			return &rendering{Output: out, parts: []*render.Result{{Output: out, Inputs: env.Inputs{Transient: true}}}, empty: true}
		}
		return rendered
	}
	rendered := read(api.Directory{})
	declared, err := findRoot(rendered)
	// Values that the root's chart generates are stored under the Root's name. That name is only known now, so render again.
	if declared != nil && rendered.parts[0].Ledger != nil {
		h.owner = object.Owner{Root: declared.name, App: declared.name}
		h.epoch = object.Annotation(declared.Unpack().Unstructured, RegenerateAnnotation)
		rendered = read(api.Directory{})
	}
	if declared == nil || declared.root.Spec.Directory.IsZero() {
		return rendered, declared, err
	}
	if !plain {
		f := finding.In(declared.Unpack(), object.At("spec", "directory"), "does not apply to a kustomization or a chart").WithFix("remove it")
		return nil, nil, &RootError{Findings: finding.List{f}}
	}
	rendered = read(declared.root.Spec.Directory)
	if problems := otherRoots(rendered, declared); problems.Failed() {
		return nil, nil, &RootError{Findings: problems}
	}
	return rendered, declared, nil
}

func otherRoots(rendered *rendering, root *declaration) finding.List {
	var problems finding.List
	for _, d := range rendered.declarations {
		if d.root != nil && !d.SameContent(root.Packed) {
			problems = append(problems, finding.In(d.Unpack(), nil, "is a second Root, beside the one at %s", root.position()).WithFix("keep one"))
		}
	}
	return problems
}

// findRoot returns the Root object, or nil.
// It fails if a broken file may hold the Root: the Root's name marks the live objects as ours, so without it none would be recognized.
func findRoot(rendered *rendering) (*declaration, error) {
	var root *declaration
	var problems finding.List
	for _, d := range rendered.declarations {
		if d.application == nil && resembles(d.key.Kind, "Root") {
			root = cmp.Or(root, d)
			problems = append(problems, d.findings...)
		}
	}
	if root != nil {
		problems = append(problems, otherRoots(rendered, root)...)
	} else if rendered.Findings.Failed() && (rendered.Unreadable || rendered.MayHide("Root") || len(rendered.all()) == 0) {
		problems = append(problems, rendered.Findings...)
	}
	if problems.Failed() {
		return nil, &RootError{Findings: problems}
	}
	return root, nil
}

// rootApp returns the implicit application that syncs the objects of the root folder.
func (r *renderer) rootApp(name string, spec api.RootSpec, project *Project) *App {
	app := &App{Name: name, Project: project, Application: &api.Application{
		Metadata: api.Metadata{Name: name},
		Spec: api.ApplicationSpec{
			Source:      api.Source{RepoURL: "."},
			Destination: api.Destination{Name: api.HomeName, Namespace: cmp.Or(spec.Namespace, "default")},
			SyncPolicy: api.SyncPolicy{
				Automated:   &api.Automated{SelfHeal: true, Prune: spec.Prune, AllowEmpty: spec.AllowEmpty},
				SyncOptions: spec.SyncOptions,
			},
		},
	}}
	app.specDigest = digestOf(app.Application)
	app.Cluster, _ = r.config.Clusters.At(object.Site{}) // the management cluster always exists
	return app
}

// listRootApp adds the root application to Apps if it has objects or errors.
func (g *graph) listRootApp(folder source.Root) {
	f, root := g.fleet, g.fleet.Root
	// Argo CD users often have an Application that points at the root folder. It then owns the folder's objects.
	if slices.ContainsFunc(f.Apps, func(app *App) bool { return rendersRoot(app, root, folder) }) {
		root.rendered = &rendering{Output: root.rendered.Output, parts: root.rendered.parts, digest: root.rendered.digest, empty: root.rendered.empty}
	}
	sameName, hasObjects := g.apps[root.Name], root.rendered.objects.Len() > 0
	if sameName == nil && (hasObjects || root.Failed()) {
		f.Apps = append(f.Apps, root)
		return
	}
	if hasObjects {
		sameName.report(finding.In(sameName.Declaration(), object.At("metadata", "name"), "is also the name of the root's own objects").
			WithFix("rename the application, or name the root with a Root object"))
	}
	f.report(root.Findings...)
}

// rendersRoot reports whether an application renders the same objects as the root folder. A failed
// application with that path is assumed to, so that an error does not change the objects' owner.
func rendersRoot(app, root *App, folder source.Root) bool {
	return readsRootFolder(app, folder) && (app.rendered == nil || (app.Site.Cluster == "" && sameObjects(app.rendered, root.rendered)))
}

func readsRootFolder(app *App, folder source.Root) bool {
	from := app.Spec.AllSources()[0]
	return (from.RepoURL == "." && path.Clean(from.Path) == ".") || (path.Clean(from.Path) == folder.Dir && folder.Is(from.RepoURL))
}

func sameObjects(a, b *rendering) bool {
	return a.digest == b.digest || slices.EqualFunc(a.all(), b.all(), func(a, b object.Packed) bool { return a.Unpack().Key() == b.Unpack().Key() })
}
