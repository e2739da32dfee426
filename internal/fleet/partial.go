package fleet

import (
	"context"
	"slices"

	"github.com/reconciler/reconciler/internal/model/finding"
)

// LoadOnly is a faster Load, for showing the objects of the named applications. The fleet is incomplete, and must not be planned.
//
// It skips other applications that deploy outside Argo CD's namespace, since they seldom declare projects, settings or applications.
// If a named application is then missing or has a finding, LoadOnly falls back to Load: a skipped one may hold what it needs, such as a CRD.
func (l *Loader) LoadOnly(ctx context.Context, sources Sources, live *Live, names []string) (*Fleet, error) {
	f, err := l.load(ctx, sources, live, names)
	if err != nil || !slices.ContainsFunc(names, func(name string) bool { return f.App(name) == nil || len(f.App(name).Findings) > 0 }) {
		return f, err
	}
	return l.Load(ctx, sources, live)
}

// skip reports whether LoadOnly leaves an application out, and marks it as failed if so.
func (g *graph) skip(app *App) bool {
	mayConfigure := app.Site.Cluster == "" && slices.Contains([]string{"", g.fleet.ArgoNamespace}, app.Spec.Destination.Namespace)
	if len(g.only) == 0 || slices.Contains(g.only, app.Name) || mayConfigure {
		return false
	}
	app.report(finding.In(app.Declaration(), nil, "was not rendered"))
	return true
}
