package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/gitops-engine/pkg/sync/hook"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// syncAnnotation names the operation and phase that started a hook, so that
// a resumed operation does not start the hook twice.
const syncAnnotation = "reconciler.dev/sync"

// Hooks returns the hook objects that a plan creates, with each generateName completed for the given operation.
func Hooks(plan *diff.App, op *state.Operation) []object.Ref {
	var refs []object.Ref
	for _, step := range plan.Steps {
		if step.IsHook() {
			refs = append(refs, hookRef(step, op))
		}
	}
	return refs
}

// hookRef returns the reference of a hook's object. A generateName gets Argo CD's suffix, as in "migrate-1a2b3c4-presync-1700000000".
func hookRef(step diff.Step, op *state.Operation) object.Ref {
	ref := step.Ref
	if step.Desired.GetName() == "" {
		revision := cmp.Or(op.Commit.ID, op.Digest)
		ref.Name += strings.ToLower(fmt.Sprintf("%.7s-%s-%d", revision, step.Stage.Phase, op.Started.Unix()))
		if ref.Kind == "Job" && len(ref.Name) > validation.LabelValueMaxLength { // the Job's name becomes a label on its pods
			ref.Name = fmt.Sprintf("%.52s-%s", strings.ReplaceAll(ref.Name, ".", "-"), digest.Of(ref.Name).Short(10))
		}
	}
	return ref
}

// Abandon removes the finalizers from the hooks of an operation that will not be resumed.
func Abandon(ctx context.Context, t Target, op *state.Operation, plan *diff.App) error {
	var failures []error
	for _, ref := range op.Hooks {
		// Errors are ignored on a cluster that the application has left, and while it is being removed. They must not block the sync.
		err := t.RemoveFinalizer(ctx, ref, hook.HookFinalizer, plan.As)
		if ref.Cluster == plan.Application.Site.Cluster && !plan.IsRemoval() {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

func (s *Sync) syncID(step diff.Step) string { return s.Operation.ID + "/" + step.Stage.Phase.String() }

func (s *Sync) started(step diff.Step, live *unstructured.Unstructured) bool {
	return live != nil && object.Annotation(live, syncAnnotation) == s.syncID(step)
}

func (s *Sync) startHook(ctx context.Context, step diff.Step) error {
	ref := hookRef(step, s.Operation)
	live, err := s.Target.Get(ctx, ref)
	if err != nil || s.started(step, live) {
		return err
	}
	if live != nil && (step.Cleanup.Before || live.GetDeletionTimestamp() != nil) {
		if err := s.removeFinalizer(ctx, ref); err != nil {
			return err
		}
		if err := s.removeAndWait(ctx, ref, live); err != nil {
			return err
		}
		live = nil
	}
	step.Desired = step.Desired.DeepCopy()
	step.Desired.SetName(ref.Name)
	object.Track(step.Desired, object.Owner{Root: object.Annotation(step.Desired, object.RootAnnotation), App: s.Plan.Name}, s.Plan.Application.Namespace())
	object.Annotate(step.Desired, syncAnnotation, s.syncID(step))
	// Without the finalizer, a TTL controller could delete the hook before we have read its result.
	if slices.Contains([]string{"Job", "Pod", "Workflow"}, ref.Kind) {
		step.Desired.SetFinalizers(append(step.Desired.GetFinalizers(), hook.HookFinalizer))
	}
	return s.write(ctx, step, live)
}

func (s *Sync) hookEnded(step diff.Step) condition {
	ref := hookRef(step, s.Operation)
	return condition{ref, func(ctx context.Context, live *unstructured.Unstructured) (string, error) {
		name := fmt.Sprintf("%s hook %s", step.Stage.Phase, ref)
		switch health := s.Target.Health(ref.Key, live); {
		case live == nil:
			return "", fmt.Errorf("%s was deleted before it ended", name)
		case health.Failed():
			return "", fmt.Errorf("%s failed%s", name, detail(health.Message))
		case health.Status != target.Healthy:
			return name + " to end", nil
		}
		if err := s.Supervisor.HookDone(ctx, step.HookID()); err != nil {
			return "", &Interrupted{err}
		}
		s.record(step)
		return "", s.removeFinalizer(ctx, ref)
	}}
}

func (s *Sync) removeFinalizer(ctx context.Context, ref object.Ref) error {
	if err := s.check(ctx); err != nil {
		return err
	}
	return s.Target.RemoveFinalizer(ctx, ref, hook.HookFinalizer, s.Plan.As)
}

// cleanUp removes our finalizer from each hook, and deletes the hooks whose delete policy matches the result of the whole sync.
func (s *Sync) cleanUp(ctx context.Context, succeeded bool) error {
	for _, step := range s.Plan.Steps {
		if !step.IsHook() {
			continue
		}
		ref := hookRef(step, s.Operation)
		if err := s.removeFinalizer(ctx, ref); err != nil {
			return err
		}
		live, err := s.Target.Get(ctx, ref)
		if due := (succeeded && step.Cleanup.OnSuccess) || (!succeeded && step.Cleanup.OnFailure); due && s.started(step, live) {
			err = s.remove(ctx, ref, live, "background")
		}
		if err != nil {
			return fmt.Errorf("clean up %s: %w", ref, err)
		}
	}
	return nil
}
