package diff

import (
	"cmp"
	"context"
	"slices"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/hold"
	"github.com/reconciler/reconciler/internal/model/object"
)

// prerequisites finds the CRDs and Namespaces that writes need, and collects the applications that must sync first.
type prerequisites struct {
	*subject
	target   Target
	comparer comparer
	gate     *syncGate
	report   reporter
	onWait   func()
	known    map[object.Key]prerequisite

	// after names the applications that must sync first. It starts with the dependencies that syncGate found.
	after []string
	// hold is set if the application needs an object, such as a CRD, that another application must write first.
	hold *hold.Hold
}

// prerequisite is the state of one CRD or Namespace.
type prerequisite struct {
	pending []Need
	// noDryRun says why the API server cannot validate the CRD's objects yet, or is "".
	noDryRun string
	// missing says that the Namespace does not exist, and that no application will create it.
	missing bool
}

// crdFor returns the CRD of an object's kind as a Need, if a sync has yet to create or update that CRD.
// noDryRun says why the object cannot have a dry run until then, or is "".
func (p *prerequisites) crdFor(ctx context.Context, o object.Object) (needs []Need, noDryRun string) {
	ref, declared := p.app.RequiredCRDs[o.Key()]
	if !declared {
		return nil, ""
	}
	crd, known := p.known[ref.Key]
	if !known {
		crd = p.checkCRD(ctx, ref)
		p.known[ref.Key] = crd
	}
	return slices.Clip(crd.pending), crd.noDryRun
}

func (p *prerequisites) checkCRD(ctx context.Context, ref object.Ref) prerequisite {
	live, err := p.target.Get(ctx, ref)
	first, declared := p.index.firstClaim(ref.Key, nil)
	if err != nil || !declared { // the object's own dry run reports any problem
		return prerequisite{}
	}
	if live == nil {
		return prerequisite{pending: p.pickProvider(ctx, ref, p.index.declaringApps(ref.Key)), noDryRun: "its CRD does not exist yet"}
	}
	if result, err := p.comparer.compare(ctx, first.unpack(), live, p.onWait); err != nil || result.desired == nil {
		return prerequisite{}
	}
	crd := prerequisite{noDryRun: "its CRD changes too"}
	if provider := first.app; provider.Name == p.name || p.gate.maySync(ctx, provider) {
		crd.pending = []Need{{Ref: ref, Provider: provider.Name, Stale: live.GetResourceVersion()}}
	}
	return crd
}

// namespaceFor returns an object's Namespace if that is yet to be created, and warns if no application will create it.
func (p *prerequisites) namespaceFor(ctx context.Context, o object.Object) []Need {
	ref := object.NamespaceRef(o.GetNamespace()).At(o.Site)
	namespace, known := p.known[ref.Key]
	if known || ref.Name == "" {
		return namespace.pending
	}
	if isAbsent(ctx, p.target, ref) {
		namespace.pending = p.pickProvider(ctx, ref, slices.Concat(p.index.declaringApps(ref.Key), p.index.namespaceCreators(ref.Key)))
		namespace.missing = namespace.pending == nil && len(p.after) == 0
		if namespace.missing {
			p.report.add(missingNamespace(o).As(finding.Warning))
		}
	}
	p.known[ref.Key] = namespace
	return namespace.pending
}

// requireNamespace turns the warning about an object's missing namespace into an error.
func (p *prerequisites) requireNamespace(o object.Object) {
	namespace := o.Key().NamespaceKey()
	if !p.known[namespace].missing {
		return
	}
	p.known[namespace] = prerequisite{}
	missing := missingNamespace(o)
	*p.report.findings = slices.DeleteFunc(*p.report.findings, func(f finding.Finding) bool { return f.Message == missing.Message })
	p.report.add(missing)
}

func missingNamespace(o object.Object) finding.Finding {
	f := finding.In(o, object.At("metadata", "namespace"), "namespace %s does not exist", o.GetNamespace())
	return f.WithFix("check its spelling, declare it, or set the sync option CreateNamespace=true")
}

// isAbsent reports whether an object is known not to exist.
// A failed read gives false, since credentials that are limited to a namespace cannot read Namespaces.
func isAbsent(ctx context.Context, t Target, ref object.Ref) bool {
	live, err := t.Get(ctx, ref)
	return live == nil && err == nil
}

// pickProvider chooses which application creates a missing CRD or Namespace, among the candidates that declare it. It prefers this
// application, and then the first that may sync now. If none may, this application is held until the first candidate has synced.
func (p *prerequisites) pickProvider(ctx context.Context, ref object.Ref, candidates []*fleet.App) []Need {
	if len(candidates) == 0 {
		return nil
	}
	i := slices.IndexFunc(candidates, func(app *fleet.App) bool { return app.Name == p.name })
	if i < 0 {
		i = slices.IndexFunc(candidates, func(app *fleet.App) bool { return p.gate.maySync(ctx, app) })
	}
	need := Need{Ref: ref, Provider: candidates[max(i, 0)].Name}
	if i < 0 {
		p.waitFor(need, "reconciler status "+need.Provider)
	}
	return []Need{need}
}

// waitFor holds this application until the application that writes a needed object has synced.
// command, if not "", is shown to the user as the next thing to run.
func (p *prerequisites) waitFor(need Need, command string) {
	p.after = append(p.after, need.Provider)
	p.hold = cmp.Or(p.hold, hold.New(hold.Dependency, "waits for %s, of application %s", need.Ref, need.Provider).ReleasedBy("%s", command))
}
