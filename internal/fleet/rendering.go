package fleet

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/api"
	"github.com/reconciler/reconciler/internal/charts"
	"github.com/reconciler/reconciler/internal/external"
	"github.com/reconciler/reconciler/internal/finding"
	"github.com/reconciler/reconciler/internal/kinds"
	"github.com/reconciler/reconciler/internal/object"
	"github.com/reconciler/reconciler/internal/render"
	"github.com/reconciler/reconciler/internal/render/document"
	"github.com/reconciler/reconciler/internal/source"
)

// rendering is the renders of an application's sources, sorted into what is applied and what is interpreted.
type rendering struct {
	document.Output
	parts []*render.Result
	// digest changes with anything that was read.
	digest     string
	incomplete bool

	objects      []object.Object
	declarations []*declaration
	definitions  []*kinds.Definition
	// samples has the first object of each kind, and settings the Secrets and ConfigMaps.
	samples  []sample
	settings []sample
}

// sample spares each load a look into the object.
type sample struct {
	object.Object
	ref object.Ref
}

type renderingKey struct {
	home   bool
	first  *render.Result
	others string
}

func (r *rendering) add(o object.Object) {
	s := sample{o, o.Ref()}
	r.objects = append(r.objects, o)
	if !slices.ContainsFunc(r.samples, func(known sample) bool { return known.ref.GroupVersionKind() == s.ref.GroupVersionKind() }) {
		r.samples = append(r.samples, s)
	}
	if s.ref.Group == "" && (s.ref.Kind == "Secret" || s.ref.Kind == "ConfigMap") {
		r.settings = append(r.settings, s)
	}
	if s.ref.IsCRD() {
		if definition, err := kinds.Define(o.Unstructured); err == nil { // validation reports a faulty one
			r.definitions = append(r.definitions, definition)
		}
	}
}

// combine interprets declarations only at home. On another cluster they are for whatever runs there.
func (r *load) combine(home bool, parts ...*render.Result) *rendering {
	key := renderingKey{home: home}
	for i, part := range parts {
		if key.first = parts[0]; i > 0 {
			key.others += fmt.Sprintf(" %p", part)
		}
	}
	return r.renderings.get(key, func() *rendering {
		all := &rendering{parts: parts}
		for _, part := range parts {
			all.Add(part.Output)
			all.digest, all.incomplete = all.digest+part.Digest, all.incomplete || part.Incomplete
		}
		for _, o := range all.Objects {
			if (home || o.Key().Group == external.OwnGroup) && isDeclaration(o) {
				all.declarations = append(all.declarations, r.parseDeclaration(o))
			} else {
				all.add(o)
			}
		}
		return all
	})
}

// sourcePath leads to one of AllSources.
func sourcePath(spec api.ApplicationSpec, i int) object.Path {
	if len(spec.Sources) > 0 {
		return object.At("spec", "sources").Item(i, nil)
	}
	return object.At("spec", "source")
}

// renderApp reads an application's sources. It stays unrendered if one cannot be had.
func (r *load) renderApp(ctx context.Context, app *App) {
	var parts []*render.Result
	reached := true
	sources, origin := app.Spec.AllSources(), &provenance{}
	for i := range sources {
		from := &sources[i]
		request, commit, findings := r.request(ctx, app, from)
		if reached = reached && !findings.Failed(); app.Commit.Revision() == "" || (app.Commit.Chart != "" && commit.Chart == "") {
			app.Commit = commit
		}
		var result *render.Result
		if !findings.Failed() && !from.OnlyRef() {
			result = r.renders.Render(ctx, r.hostFor(app, from, commit), request)
			parts, findings = append(parts, result), result.Findings
			r.noteGenerated(app, from, result)
		}
		origin.sources = append(origin.sources, fetched{request.Snapshot, request.Dir, from.Ref, result})
		for _, f := range findings {
			if f.File == "" {
				f = blame(app.Declaration, sourcePath(app.Spec, i), f)
			}
			app.report(f)
		}
	}
	if reached {
		app.rendered = r.combine(app.Site.Cluster == "", parts...)
		app.provenance = origin
	}
}

// request fetches a source.
func (r *load) request(ctx context.Context, app *App, from *api.Source) (render.Request, source.Commit, finding.List) {
	fail := func(f finding.Finding) (render.Request, source.Commit, finding.List) {
		return render.Request{}, source.Commit{}, finding.List{f}
	}
	if from.IsChart() {
		ref := charts.Ref{Repository: from.RepoURL, Name: from.Chart, Version: from.TargetRevision, PassCredentials: from.Helm.PassCredentials}
		archive, err := r.hostFor(app, from, source.Commit{}).Chart(ctx, ref)
		if app.Reads = append(app.Reads, r.readOf(from, nil, err)); err != nil {
			return fail(finding.InSetting("repoURL", "%v", err))
		}
		commit := source.Commit{Chart: archive.Version, Subject: "chart " + cmp.Or(from.Chart, path.Base(from.RepoURL))}
		return render.Request{Chart: archive, Format: from.Format}, commit, nil
	}
	snapshot, top, err := r.open(ctx, app.Project, from.RepoURL, from.TargetRevision)
	if app.Reads = append(app.Reads, r.readOf(from, snapshot, err)); err != nil {
		return fail(finding.InSetting("repoURL", "%v", err))
	}
	dir := path.Join(top, from.Path)
	if !fs.ValidPath(dir) || strings.HasPrefix(from.Path, "/") {
		return fail(finding.InSetting("path", "%v", source.ErrOutside).WithFix("give a relative path within it"))
	}
	return render.Request{Snapshot: snapshot, Dir: dir, Format: from.Format}, snapshot.Commit, nil
}

// blame moves a finding about the settings of a render to where they are declared.
func blame(declaration object.Object, settings object.Path, f finding.Finding) finding.Finding {
	at := append(slices.Clip(settings), object.ParsePath(f.Field)...)
	return finding.In(declaration, at, "%s", f.Message).WithFix("%s", f.Fix).As(f.Severity)
}
