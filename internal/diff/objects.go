package diff

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/argoproj/gitops-engine/pkg/sync/syncwaves"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/crash"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// parallelism limits how many applications of a cluster, and how many objects of an application, are compared at once.
const parallelism = 16

// objectPlanner decides what to do with each object that the application declares.
type objectPlanner struct {
	*subject
	target   Target
	comparer comparer
	owners   ownership
	runs     *runTracker
	prereqs  *prerequisites
	saas     saasPlanner
	report   reporter
	onWait   func()
}

// objectDiff is the comparison of one declared object, while it is in progress.
type objectDiff struct {
	object        object.Object
	step          Step
	proposal      *target.Proposal // nil if the step is decided without a dry run
	request       *dryRunRequest   // nil if the result was cached
	result        comparison
	err           error
	dryRunSkipped bool
}

// refused reports whether the API server rejected the object's dry run. The cause may be an object that this plan deletes,
// such as a Service with the same node port. So confirmWrites decides the step later, once the deletions are known.
func (d *objectDiff) refused() bool {
	return d.err != nil && d.result.desired != nil && !errors.Is(d.err, target.ErrUnknownKind)
}

// compare returns a step and an objectDiff for each declared object that is not a hook, in the same order. The dry runs are concurrent.
func (p objectPlanner) compare(ctx context.Context, maySkipDryRun bool) (steps []Step, diffs []*objectDiff) {
	var saas, uncached []*objectDiff
	for _, o := range p.app.Objects.All() {
		if !isManaged(o.Unstructured) {
			continue
		}
		d := p.read(ctx, o)
		diffs = append(diffs, d)
		switch {
		case d.proposal == nil:
		case d.step.Traits().Batched:
			d.proposal = nil
			saas = append(saas, d)
		default:
			d.result, d.request, d.err = p.comparer.lookup(ctx, claim{p.app, o}, *d.proposal, p.onWait)
			if d.request != nil && d.err == nil {
				uncached = append(uncached, d)
			}
		}
	}
	if maySkipDryRun && len(uncached) == 1 && uncached[0].request.wasInSync {
		// Only one object has changed, so skip its dry run. If it is invalid, the write fails in the same way, and nothing else is touched.
		d := uncached[0]
		d.request.proposal.SkipDryRun = true
		d.result, d.err = p.comparer.dryRun(ctx, d.request)
		d.dryRunSkipped = d.result.DryRunSkipped
	} else {
		p.dryRunAll(ctx, uncached)
	}
	p.saas.plan(ctx, saas)
	for _, d := range diffs {
		if d.proposal != nil && !d.refused() {
			steps = append(steps, p.decide(ctx, d))
		} else {
			steps = append(steps, d.step)
		}
	}
	return steps, diffs
}

func (p objectPlanner) dryRunAll(ctx context.Context, diffs []*objectDiff) {
	var group crash.Group
	group.SetLimit(parallelism)
	for _, d := range diffs {
		group.Go(func() { d.result, d.err = p.comparer.dryRun(ctx, d.request) })
	}
	group.Wait()
}

// read fetches the live object and starts its objectDiff. It leaves the proposal nil if this application is not to write the object.
func (p objectPlanner) read(ctx context.Context, o object.Object) *objectDiff {
	live, err := p.target.Get(ctx, o.Ref())
	d := &objectDiff{object: o, step: Step{Action: Unchanged, Ref: o.Ref(), Live: live, Origin: o.Origin, Stage: Stage{Sync, syncwaves.Wave(o.Unstructured)}}}
	switch {
	case p.options.tolerates(err):
		d.step.Action, d.step.Reason = Unknown, "the credentials may not read it"
	case err != nil:
		p.report.add(finding.In(o, nil, "%v", err))
	case p.owners.rejectForeign(o, live):
	default:
		if applier := p.owners.applier(ctx, o, live); applier != p.name {
			d.step.Reason = "application " + applier + " applies it"
			break
		}
		if p.runs.hasRun(ctx, o, &d.step) {
			break
		}
		d.proposal = &target.Proposal{Live: live, As: p.as, SkipCreateDryRun: !p.options.Manual}
		if terminating(live) {
			d.proposal.Live, d.proposal.SkipCreateDryRun = nil, true
		}
		d.step.Needs, d.proposal.NoDryRunReason = p.prereqs.crdFor(ctx, o)
	}
	return d
}

// decide turns the result of a comparison into a step.
func (p objectPlanner) decide(ctx context.Context, d *objectDiff) Step {
	o, s := d.object, d.step
	s.Desired, s.Prediction = d.result.desired, d.result.Prediction
	switch unknownKind := errors.Is(d.err, target.ErrUnknownKind); {
	case unknownKind && s.Live == nil && (p.syncOptions(o.Unstructured).Is("SkipDryRunOnMissingResource") || len(p.prereqs.after) > 0):
		s.Action, s.After, s.Reason = Deferred, s.Desired, "the cluster does not serve its kind yet"
	case unknownKind && p.options.Sandbox:
		s.Action, s.Reason = Skipped, "not checked, since the sandbox has no CRD for its kind"
	case unknownKind:
		p.report.add(finding.In(o, object.At("kind"), "the cluster does not serve %s in %s", o.GetKind(), o.GetAPIVersion()).
			WithFix("check the spelling, add its CRD, or set the sync option SkipDryRunOnMissingResource=true"))
	case d.err != nil && s.Desired == nil:
		p.report.add(finding.In(o, nil, "ignoreDifferences: %v", d.err))
	case d.err != nil:
		p.report.add(finding.In(o, nil, "the API server refuses it: %v", d.err))
	case s.Live == nil:
		s.Action = Create
	case terminating(s.Live):
		s.Action, s.Reason = Replace, "it is being deleted, and is created again once it is gone"
	case len(s.Immutable) > 0:
		s.Action, s.Reason = Replace, strings.Join(s.Immutable, ", ")+" cannot be changed in place"
		if s.IsCRD() || s.IsNamespace() {
			p.report.add(finding.In(o, object.ParsePath(s.Immutable[0]), "cannot be changed, and to replace a %s would delete all that it holds", s.Kind).
				WithFix("undo the change, or delete the object by hand"))
		}
	case s.Desired != nil && p.forcesReplace(o, s.Live):
		s.Action, s.Reason = Replace, "it has Replace=true and Force=true"
	case s.Desired != nil:
		s.Action = Update
	}
	if s.Writes() {
		s.Needs = slices.Concat(s.Needs, p.prereqs.namespaceFor(ctx, o))
		s.Hold = p.owners.takeoverHold(ctx, s.Live)
	}
	return s
}

// forcesReplace reports whether Replace=true and Force=true make an update delete and recreate the object.
// That never applies to a Namespace, or to an object that the application does not own yet, so that a takeover deletes nothing.
func (p objectPlanner) forcesReplace(o object.Object, live *unstructured.Unstructured) bool {
	options := p.syncOptions(o.Unstructured)
	return options.Is("Replace") && options.Is("Force") && p.owns(live) && !o.Key().IsNamespace()
}
