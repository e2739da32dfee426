package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
	"github.com/reconciler/reconciler/internal/model/target"
)

const (
	// apiServerGrace is how long the API server may take to serve a new CRD, or to free a deleted object's port or address.
	apiServerGrace = 5 * time.Second
	// operatorGrace is how long an operator that has turned healthy may take to add its CRDs.
	operatorGrace = 30 * time.Second
	retryInterval = 100 * time.Millisecond
)

// write applies an object once its prerequisites exist, and retries briefly while the API server catches up with them.
// live is the object that it is meant to update, or nil.
func (s *Sync) write(ctx context.Context, step diff.Step, live *unstructured.Unstructured) error {
	if err := s.waiter().await(ctx, allGone(s.Plan.Displaced(step))...); err != nil {
		return err
	}
	var grace time.Duration
	for _, need := range step.Needs {
		if err := s.waiter().await(ctx, s.provided(need)); err != nil {
			return err
		}
		if need.IsCRD() {
			grace = apiServerGrace
		}
	}
	if len(step.Displaces) > 0 {
		grace = apiServerGrace
	}
	if step.Action == diff.Deferred {
		grace = operatorGrace
	}
	w := target.Write{Site: step.Site(), Desired: step.Desired, As: s.Plan.As, Claim: step.Claim, IfAbsent: step.IsBare(), Gate: s.gate}
	w.Fence = &target.Fence{Live: live, Confirm: s.confirm}
	w.Written = func(result *unstructured.Unstructured) { s.Supervisor.Wrote(step, result) }
	for deadline := time.Now().Add(min(grace, s.Timeout)); ; time.Sleep(retryInterval) {
		if err := s.check(ctx); err != nil {
			return err
		}
		if step.Action == diff.Deferred && s.ownedByOtherRoot(ctx, step) {
			return errors.New("it has appeared meanwhile, and must be planned again")
		}
		err := s.applyOne(ctx, target.Change{Ref: step.Ref, Write: &w})
		transient := errors.Is(err, target.ErrMissing) || len(step.Displaces) > 0 || slices.ContainsFunc(step.Needs, func(n diff.Need) bool { return n.Stale != "" })
		if err == nil || !transient || time.Now().After(deadline) {
			return s.explainRefusal(ctx, step.Ref, live, err)
		}
		s.OnWait()
	}
}

// explainRefusal adds to an invalid write's error that the object is not the one that the plan was made for, if so.
func (s *Sync) explainRefusal(ctx context.Context, ref object.Ref, planned *unstructured.Unstructured, err error) error {
	if !apierrors.IsInvalid(err) {
		return err
	}
	if live, _ := s.Target.Fetch(ctx, ref); live != nil && (planned == nil || live.GetUID() != planned.GetUID()) { // without it, err stands alone
		return fmt.Errorf("someone has created it since the plan was made, so it must be planned again: %w", err)
	}
	return err
}

// writeOnce writes an object. For a run-once object it first records that the run is starting, so that a crash cannot cause a second run.
func (s *Sync) writeOnce(ctx context.Context, step diff.Step) error {
	if step.Run == nil {
		return s.write(ctx, step, step.Live)
	}
	run := *step.Run
	run.Unconfirmed = true
	if err := s.Supervisor.RecordRun(ctx, run); err != nil {
		return err
	}
	err := s.write(ctx, step, step.Live)
	_, stopped := errors.AsType[*Interrupted](err)
	refusal, _ := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		run.Unconfirmed = false
	case !step.Run.Unconfirmed && (stopped || errors.Is(err, target.ErrMissing) || (refusal != nil && refusal.Status().Code < http.StatusInternalServerError)):
		run.Digest = "" // the object was certainly not created, so the run is forgotten
	}
	return errors.Join(err, s.Supervisor.RecordRun(context.WithoutCancel(ctx), run))
}

// ownedByOtherRoot reports whether a step's object, which did not exist when it was planned, now exists and belongs to another root.
func (s *Sync) ownedByOtherRoot(ctx context.Context, step diff.Step) bool {
	live, _ := s.Target.Get(ctx, step.Ref) // the write that follows reports any failure
	return live != nil && !slices.Contains([]string{"", object.OwnerOf(step.Desired).Root}, object.OwnerOf(live).Root)
}

// provided returns a condition that is met once need.Provider, an application, has written the needed object or has stopped syncing.
func (s *Sync) provided(need diff.Need) condition {
	return condition{need.Ref, func(_ context.Context, live *unstructured.Unstructured) (string, error) {
		if need.Provider == s.Plan.Name || (live != nil && live.GetResourceVersion() != need.Stale && !saasapi.Unconfirmed(live)) || !s.Supervisor.Busy(need.Provider) {
			return "", nil
		}
		return "application " + need.Provider + " to apply " + need.String(), nil
	}}
}

// dryRunReplacement checks, before an object is deleted to be replaced, that the API server would accept the new object.
// It also dry-runs the stage's other new objects, if they had no dry run during planning.
func (s *Sync) dryRunReplacement(ctx context.Context, replacement diff.Step) error {
	for _, step := range s.Plan.Steps {
		p := target.Proposal{Site: step.Site(), Desired: step.Desired, As: s.Plan.As}
		switch {
		case step.Key == replacement.Key:
			p.Live = step.Live
		case !hasWork(step) || !step.Unconfirmed() || step.Stage != replacement.Stage || step.Action != diff.Create || step.Traits().External || len(step.Needs) > 0:
			continue
		}
		if err := s.Target.DryRunCreate(ctx, p); err != nil {
			return fmt.Errorf("nothing is deleted, since %s could not be created: %w", step.Key, err)
		}
	}
	return nil
}

func (s *Sync) replace(ctx context.Context, step diff.Step) error {
	if step.Live.GetDeletionTimestamp() == nil {
		if err := s.dryRunReplacement(ctx, step); err != nil {
			return err
		}
	}
	if err := s.removeAndWait(ctx, step.Ref, step.Live); err != nil {
		return err
	}
	return s.write(ctx, step, nil)
}

func (s *Sync) removeAndWait(ctx context.Context, ref object.Ref, live *unstructured.Unstructured) error {
	if err := s.remove(ctx, ref, live, ""); err != nil {
		return err
	}
	return s.waiter().await(ctx, gone(ref, live))
}

// remove deletes an object, but fails if its UID, its owners or the annotations that control pruning have changed since the plan.
// After any other change, it reads the object and tries again.
func (s *Sync) remove(ctx context.Context, ref object.Ref, planned *unstructured.Unstructured, propagation string) error {
	for live := planned; live != nil && live.GetDeletionTimestamp() == nil; {
		if !sameForPruning(planned, live) {
			return errors.New("it has changed since it was planned, and must be planned again")
		}
		if err := s.check(ctx); err != nil {
			return err
		}
		deletion := target.Deletion{Site: ref.Site(), Live: live, As: s.Plan.As, Propagation: propagation, Gate: s.gate}
		err := s.applyOne(ctx, target.Change{Ref: ref, Deletion: &deletion})
		if !errors.Is(err, target.ErrChanged) {
			return err
		}
		if live, err = s.Target.Get(ctx, ref); err != nil {
			return err
		}
	}
	return nil
}

func sameForPruning(a, b *unstructured.Unstructured) bool {
	annotations := []string{object.RootAnnotation, object.TrackingAnnotation, api.SyncOptionsAnnotation, api.HelmPolicyAnnotation}
	differs := func(name string) bool { return object.Annotation(a, name) != object.Annotation(b, name) }
	return a.GetUID() == b.GetUID() && len(a.GetOwnerReferences()) == len(b.GetOwnerReferences()) && !slices.ContainsFunc(annotations, differs)
}

func (s *Sync) applyOne(ctx context.Context, change target.Change) error {
	return s.Target.Apply(ctx, target.Work{Changes: []target.Change{change}})
}
