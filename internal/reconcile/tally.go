package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"unique"

	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Standing is what the metrics say of an application.
type Standing struct {
	Sync   state.SyncStatus
	Health target.HealthStatus
	Cause  string
}

// standings keeps the Standing of each application, so that a scrape reads only the records that have changed.
type standings struct {
	mu      sync.Mutex
	changes *Subscription
	apps    map[string]unique.Handle[Standing]
	// stale names the applications to read again. Those whose Standing may change with no event stay in it.
	stale map[string]bool
}

// Tally counts the applications that this replica syncs, by their Standing.
func (c *Controller) Tally(ctx context.Context) (map[Standing]int, error) {
	s, err := c.Snapshot()
	if err != nil {
		return nil, err
	}
	t := &c.standings
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changes == nil {
		t.changes, t.apps, t.stale = c.Subscribe(), map[string]unique.Handle[Standing]{}, map[string]bool{}
	}
	stored, err := s.Index(ctx)
	if err != nil {
		return nil, err
	}
	names, all := t.changes.Take()
	if all {
		names = slices.AppendSeq(stored.Names(s.Fleet.Identity), maps.Keys(t.apps))
	}
	for _, name := range names {
		t.stale[name] = true
	}
	const batchSize = 256
	for batch := range slices.Chunk(slices.Collect(maps.Keys(t.stale)), batchSize) {
		if err := cmp.Or(ctx.Err(), t.read(ctx, s, batch)); err != nil {
			return nil, err
		}
	}
	counts := map[Standing]int{}
	for _, standing := range t.apps {
		counts[standing.Value()]++
	}
	return counts, nil
}

func (t *standings) read(ctx context.Context, s *Snapshot, names []string) error {
	statuses, err := s.Owned(ctx, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.Owns(name) }), false)
	if err != nil {
		return err
	}
	for _, name := range names {
		delete(t.apps, name)
		delete(t.stale, name)
	}
	for _, status := range statuses {
		name := status.Record.Name
		t.apps[name] = unique.Make(Standing{cmp.Or(status.Record.Status.Sync, state.Unknown), status.Health.Status, status.Cause})
		if status.Health.Status == target.Unknown || (status.Hold != nil && !status.Hold.Until.IsZero()) {
			t.stale[name] = true
		}
	}
	return nil
}
