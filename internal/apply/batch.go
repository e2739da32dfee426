package apply

import (
	"context"
	"errors"

	"github.com/reconciler/reconciler/internal/diff"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// runBatch sends steps in one call to a backend that takes whole batches, such as OpenTofu. It first waits for the objects that they need.
func (s *Sync) runBatch(ctx context.Context, steps []diff.Step) error {
	byKey := map[object.Key]diff.Step{}
	work := target.Work{Check: s.check, Confirm: s.Supervisor.Confirm, Done: func(key object.Key) { s.record(byKey[key]) }}
	var needs []condition
	for _, step := range steps {
		if !hasWork(step) {
			continue
		}
		byKey[step.Key] = step
		change := target.Change{Ref: step.Ref, Forecast: step.Forecast, StateOnly: step.Twinned}
		if step.Action == diff.Delete {
			change.Deletion = &target.Deletion{Site: step.Site(), Live: step.Live, As: s.Plan.As}
		} else {
			change.Write = &target.Write{Site: step.Site(), Desired: step.Desired, As: s.Plan.As}
		}
		work.Changes = append(work.Changes, change)
		for _, need := range step.Needs {
			needs = append(needs, s.provided(need))
		}
	}
	if err := s.waiter().await(ctx, needs...); err != nil || work.Changes == nil {
		return err
	}
	s.OnWait() // free the worker: the call may take minutes, and the backend has its own concurrency limit
	err := s.Target.Apply(ctx, work)
	if errors.Is(err, target.ErrReplan) {
		return &Interrupted{err}
	}
	return err
}
