package store

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
)

// Root returns a root's record, or an empty record if none is stored.
func (s *Store) Root(ctx context.Context, identity string) (*state.Root, error) {
	return s.roots.get(ctx, address{root: identity})
}

// RootIn decodes the root record in a ConfigMap. It returns nil if u is nil or damaged.
func RootIn(u *unstructured.Unstructured) *state.Root {
	if u == nil {
		return nil
	}
	root, _ := decode[state.Root](u) // the next Store.Root reports the error
	return root
}

// Roots returns the records of all roots.
func (s *Store) Roots(ctx context.Context) ([]*state.Root, error) { return s.roots.all(ctx) }

// UpdateRoot changes or creates a root's record. After a conflict, it calls change again.
func (s *Store) UpdateRoot(ctx context.Context, identity string, change func(*state.Root) error) (*state.Root, error) {
	s.updatingRoot.Lock()
	defer s.updatingRoot.Unlock()
	_, after, err := s.roots.update(ctx, address{root: identity}, func(r *state.Root) error {
		r.Identity = identity
		return change(r)
	})
	return after, err
}

// maxForgotten limits Root.Forgotten, so that a root's record fits in a ConfigMap.
const maxForgotten = 2000

// RecordForgotten notes that an application was removed while its objects kept their tracking annotation,
// so that those objects are not taken for a sign of lost state. Beyond maxForgotten names, the oldest is dropped.
func (s *Store) RecordForgotten(ctx context.Context, app object.Owner) error {
	_, err := s.UpdateRoot(ctx, app.Root, func(r *state.Root) error {
		if !slices.Contains(r.Forgotten, app.App) {
			r.Forgotten = append(r.Forgotten[max(0, len(r.Forgotten)+1-maxForgotten):], app.App)
		}
		return nil
	})
	return err
}

// RecordLostState notes that a root has lost the record of an application. It writes nothing if that is known already.
func (s *Store) RecordLostState(ctx context.Context, identity string) error {
	_, err := s.UpdateRoot(ctx, identity, func(r *state.Root) error {
		r.LostState = true
		return nil
	})
	return err
}

// maxRuns limits Root.Runs, so that a root's record fits in a ConfigMap.
const maxRuns = 3000

// RecordRuns records that run-once objects have been created. A Run without a digest removes the object's entry instead.
// Beyond maxRuns entries, the oldest entries of objects that are no longer declared are dropped.
func (s *Store) RecordRuns(ctx context.Context, root string, declared func(object.Key) bool, runs ...state.Run) error {
	if len(runs) == 0 {
		return nil
	}
	_, err := s.UpdateRoot(ctx, root, func(r *state.Root) error {
		excess := len(r.Runs) + len(runs) - maxRuns
		r.Runs = slices.DeleteFunc(slices.Clone(r.Runs), func(old state.Run) bool {
			gone := slices.ContainsFunc(runs, func(run state.Run) bool { return run.Key == old.Key }) || (excess > 0 && !declared(old.Key))
			if gone {
				excess--
			}
			return gone
		})
		r.Runs = append(r.Runs, slices.DeleteFunc(slices.Clone(runs), func(run state.Run) bool { return run.Digest == "" })...)
		return nil
	})
	return err
}
