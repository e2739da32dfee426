// Package preview plans one revision against another, with no cluster. It runs the
// real planner against in-memory clusters in which the base revision is synced.
package preview

import (
	"context"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

// Options says what is compared.
type Options struct {
	Selected func(app string) bool
	Prune    bool
	Now      time.Time
	// DryRunner, if set, dry-runs each change on a throwaway API server.
	DryRunner *DryRunner
}

// Result is what merging the head revision into the base revision would do.
type Result struct {
	Base object.Commit
	// Plan has only the applications that the change affects, and only new findings.
	Plan *diff.Plan
	// Declarations lists the Applications, ApplicationSets, projects and similar objects that differ between the revisions.
	Declarations []Declaration
	// Unreadable names the applications that fail in the same way at both revisions, and that the change is not known to affect.
	Unreadable []string
}

// Declaration is a changed Application, project or similar object. Before is nil if it is new. After is nil if it was removed.
type Declaration struct {
	Ref           object.Ref
	Position      object.Position
	Before, After *unstructured.Unstructured
}

// Compare returns what the controller would do if base were fully synced and head were then merged.
func Compare(ctx context.Context, base, head *fleet.Fleet, options Options) (*Result, error) {
	known := knownFindings(base)
	r := &Result{Base: base.Commit, Declarations: compareDeclarations(base, head, options.Selected)}
	affected := map[string]bool{}
	for _, name := range slices.Concat(base.Names(), head.Names()) {
		before, after := base.App(name), head.App(name)
		switch {
		case !options.Selected(name) || slices.Contains(r.Unreadable, name):
		case before != nil && after != nil && after.Failed() && !known.without(after.Findings).Failed() && after.SameInputs(before):
			r.Unreadable = append(r.Unreadable, name)
		default:
			affected[name] = before == nil || after == nil || before.Digest != after.Digest || after.Failed() || len(known.without(after.Findings)) > 0
		}
	}
	live, recorded := Synced(base, head, options.DryRunner)
	options.DryRunner.collectCRDs(base, head)
	planner := diff.NewPlanner(head, live, recorded, &diff.Cache{}, diff.Options{
		Selected: func(name string) bool { return affected[name] }, Now: func() time.Time { return options.Now }, Prune: options.Prune,
	})
	var err error
	if r.Plan, err = planner.Plan(ctx); err != nil {
		return nil, err
	}
	r.Plan.Findings = append(known.without(r.Plan.Findings), caveats(base, head)...)
	for _, app := range r.Plan.Apps {
		if !app.Failed() {
			app.Findings = known.without(app.Findings)
		}
		app.Steps = slices.DeleteFunc(app.Steps, func(s diff.Step) bool { return s.Untracked || s.Action == diff.Unchanged })
		if before := base.App(app.Name); before != nil && before.Failed() && app.Lifecycle == diff.Declared && !app.Failed() {
			f := finding.At(object.Position{}, "it could not be read at the base, so more may show as new than is: %s", before.Findings.Summary())
			app.Findings = append(app.Findings, finding.List{f.As(finding.Warning)}.For(app.Name)...)
		}
	}
	return r, nil
}

// caveats warns of setups in which the preview shows less than a merge would do.
func caveats(base, head *fleet.Fleet) (findings finding.List) {
	warn := func(fix, format string, args ...any) {
		findings = append(findings, finding.At(object.Position{}, format, args...).WithFix("%s", fix).As(finding.Warning))
	}
	readsHere := func(app *fleet.App) bool {
		return head.CommitOf(app).ID == head.Commit.ID || app.Failed() || len(app.Spec.Sources) > 0
	}
	switch {
	case len(head.Apps)+len(base.Apps) == 0:
		warn("give the folder with the Applications as SOURCE", "the root has no application and no object")
	case len(head.Apps) > 0 && !slices.ContainsFunc(head.Apps, readsHere):
		warn("for a fork or a mirror, pass --repo URL=.", "no application reads this checkout, so only the root is compared")
	}
	if base.Identity != "" && base.Identity != head.Identity {
		warn("nothing is deployed until a sync with --adopt takes its objects over", "the root's name changes from %s to %s", base.Identity, head.Identity)
	}
	return findings
}

// findingSet holds findings without their line numbers, which any edit may shift.
type findingSet map[finding.Finding]bool

func withoutLine(f finding.Finding) finding.Finding {
	f.Line, f.Fix = 0, ""
	return f
}

func knownFindings(f *fleet.Fleet) findingSet {
	all, findings := findingSet{}, slices.Clone(f.Findings)
	for _, app := range f.Apps {
		findings = append(findings, app.Findings...)
	}
	for _, one := range findings {
		all[withoutLine(one)] = true
	}
	return all
}

func (k findingSet) without(findings finding.List) finding.List {
	return slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return k[withoutLine(f)] })
}

func compareDeclarations(base, head *fleet.Fleet, selected func(string) bool) (changed []Declaration) {
	before := map[object.Key]object.Object{}
	for _, o := range base.Declarations(selected) {
		before[o.Key()] = o
	}
	for _, o := range head.Declarations(selected) {
		was := before[o.Key()].Unstructured
		delete(before, o.Key())
		if was == nil || !reflect.DeepEqual(was.Object, o.Object) {
			changed = append(changed, maskSettings(Declaration{o.Ref(), o.Position(), was, o.Unstructured}, base, head))
		}
	}
	for _, o := range before {
		if !head.Partial { // if head did not load fully, the declaration may only seem to be removed
			changed = append(changed, maskSettings(Declaration{Ref: o.Ref(), Before: o.Unstructured}, base))
		}
	}
	slices.SortFunc(changed, func(a, b Declaration) int { return a.Ref.Compare(b.Ref.Key) })
	return changed
}
