package reconcile

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reconciler/reconciler/internal/backend/router"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

// broadcaster tells subscribers, such as the web UI, which applications may have changed.
// It computes health only on request, so a controller that nobody watches pays nothing.
type broadcaster struct {
	healths       sync.Map // an application's name to *atomic.Pointer[cachedHealth]
	subscriptions sync.Map // a set of *Subscription
}

func (b *broadcaster) each(do func(*Subscription)) {
	for key := range b.subscriptions.Range {
		s := key.(*Subscription)
		s.mu.Lock()
		do(s)
		s.mu.Unlock()
		signal(s.ready)
	}
}

// touch tells the subscribers that the named applications may have changed, and drops their cached health.
func (b *broadcaster) touch(names ...string) {
	if len(names) == 0 {
		return
	}
	for _, name := range names {
		b.healths.Delete(name)
	}
	b.each(func(s *Subscription) {
		for _, name := range names {
			s.names[name] = true
		}
	})
}

func (b *broadcaster) touchAll() {
	b.healths.Clear()
	b.each(func(s *Subscription) { s.all = true })
}

// wake tells subscribers that the root has a new revision, even if no application changed.
func (b *broadcaster) wake() { b.each(func(*Subscription) {}) }

// healthOf returns an application's health, which is cached until touch names the application.
// If that happens while the health is being computed, the result is not cached.
func (b *broadcaster) healthOf(ctx context.Context, targets *router.Router, record *state.Record) target.Health {
	stored, _ := b.healths.LoadOrStore(record.Name, &atomic.Pointer[cachedHealth]{})
	cell := stored.(*atomic.Pointer[cachedHealth])
	objects := record.OnCurrentCluster()
	inventory := state.KeySum(objects)
	if known := cell.Load(); known != nil && known.inventory == inventory {
		return known.health
	}
	health := targets.HealthOf(ctx, objects)
	if health.Status != target.Unknown {
		cell.Store(&cachedHealth{inventory, health})
	}
	if !health.Until.IsZero() {
		name := record.Name
		time.AfterFunc(time.Until(health.Until), func() { b.touch(name) })
	}
	return health
}

type cachedHealth struct {
	inventory uint64
	health    target.Health
}

// Subscription tells one listener which applications may have changed. A slow listener delays nobody.
type Subscription struct {
	broadcaster *broadcaster
	ready       chan struct{}

	mu    sync.Mutex
	names map[string]bool
	all   bool
}

// Subscribe returns a subscription, which must be closed. Its first Take reports all applications as changed.
func (c *Controller) Subscribe() *Subscription {
	s := &Subscription{broadcaster: &c.broadcaster, ready: make(chan struct{}, 1), names: map[string]bool{}, all: true}
	c.broadcaster.subscriptions.Store(s, nil)
	signal(s.ready)
	return s
}

// Ready returns a channel that receives a value when Take may have changes to return.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Take returns the applications that may have changed since the last call. If all is true, any application may have.
func (s *Subscription) Take() (names []string, all bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	names, all = slices.Sorted(maps.Keys(s.names)), s.all
	s.names, s.all = map[string]bool{}, false
	return names, all
}

// Close ends the subscription.
func (s *Subscription) Close() { s.broadcaster.subscriptions.Delete(s) }
