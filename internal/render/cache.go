package render

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/render/kustomize"
	"github.com/reconciler/reconciler/internal/source"
)

// Cache holds the results of renders. It renders a request again only when something that the last render read has changed.
type Cache struct {
	scheduler *background.Scheduler
	renders   atomic.Int64
	disk      *diskCache // nil unless UseDisk was called
	summaries kustomize.Summaries

	mu    sync.Mutex
	slots map[slotKey]*slot
}

// NewCache returns an empty cache.
func NewCache(scheduler *background.Scheduler) *Cache {
	return &Cache{scheduler: scheduler, slots: map[slotKey]*slot{}}
}

// call is a Request, with the host of the application that makes it and the policy for how long to wait.
type call struct {
	Request
	host   env.Host
	policy background.Policy
}

func (c call) app() string { return c.host.Variable(env.AppName) }

// Render returns a cached result, or renders. It is safe for concurrent use.
// It fails with background.ErrPending if the render takes longer than the policy allows.
func (c *Cache) Render(ctx context.Context, host env.Host, request Request, policy background.Policy) (*Result, error) {
	request.summaries = &c.summaries
	req := call{request, host, policy}
	for {
		cached, running, started := c.lookUp(ctx, req)
		if running == nil {
			return cached, nil
		}
		result, err := running.task.Wait(policy)
		switch {
		case errors.Is(err, background.ErrPending) && cached != nil: // serve the cached failure while its retry runs
			return cached, nil
		case err != nil:
			return nil, err
		case started:
			c.markUsed(req, result)
			return result, nil
		}
	}
}

// lookUp returns a valid cached result, or a render to wait for, or both if a cached failure is being retried.
// started is true if this call started that render, and false if it joined one.
func (c *Cache) lookUp(ctx context.Context, req call) (cached *Result, running *runningRender, started bool) {
	s := c.lock(req)
	defer s.mu.Unlock()
	if e := s.find(ctx, req); e != nil {
		if !e.needsRetry {
			return e.Result, nil, false
		}
		cached = e.Result
	}
	if running = s.join(ctx, req); running != nil {
		return cached, running, false
	}
	if stored := c.fromDisk(ctx, s.key, req); stored != nil {
		s.entries = append(s.entries, &entry{Result: stored, validIn: req.tree(), used: true})
		return stored, nil, false
	}
	running = c.start(ctx, s, req)
	s.running = append(s.running, running)
	return cached, running, true
}

// markUsed marks a freshly rendered result as used, so that the next Sweep keeps it.
func (c *Cache) markUsed(req call, result *Result) {
	s := c.lock(req)
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.entries, func(e *entry) bool { return e.Result == result }); i >= 0 {
		s.entries[i].used = true
	}
}

// lock returns the locked slot for a call, after moving the results of finished renders into it. The caller must unlock it.
func (c *Cache) lock(req call) *slot {
	key := req.slotKey()
	s := c.slot(key)
	s.mu.Lock()
	s.visited = true
	s.collect(func(app string) *slot {
		key.app = app
		return c.slot(key)
	})
	if !s.perApp {
		return s
	}
	s.mu.Unlock()
	key.app = req.app()
	s = c.slot(key)
	s.mu.Lock()
	s.visited = true
	s.collect(nil)
	return s
}

func (c *Cache) start(ctx context.Context, s *slot, req call) *runningRender {
	c.renders.Add(1)
	f := &runningRender{app: req.app(), tree: req.tree(), wanted: true}
	f.task = background.Start(ctx, c.scheduler, req.policy, func(ctx context.Context) *Result {
		e := env.New(ctx, req.host, req.Snapshot)
		f.env.Store(e)
		result := render(e, req.Request)
		if c.disk != nil && result.persistable {
			c.disk.add(diskKey(s.key, req), result)
		}
		return result
	})
	return f
}

func (c *Cache) fromDisk(ctx context.Context, key slotKey, req call) *Result {
	if c.disk == nil {
		return nil
	}
	isValid := func(r *Result) bool { return req.accepts(ctx, r.Inputs, source.Tree{}) }
	rerender := func() *Result {
		c.renders.Add(1)
		return render(env.New(ctx, req.host, req.Snapshot), req.Request)
	}
	return c.disk.find(diskKey(key, req), isValid, rerender)
}

func (c *Cache) slot(key slotKey) *slot {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.slots[key]
	if s == nil {
		s = &slot{key: key}
		c.slots[key] = s
	}
	return s
}

// Sweep drops the results, and cancels the renders, that nobody has requested since the last sweep.
// It must not run concurrently with Render.
func (c *Cache) Sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, s := range c.slots {
		if s.sweep() {
			delete(c.slots, key)
		}
	}
	c.summaries.Sweep(nil)
}

// Forget drops a result that has been replaced, without waiting for the next Sweep.
func (c *Cache) Forget(result *Result) {
	if s := result.slot.Load(); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return e.Result == result })
	}
}

// Renders returns how many renders have been started, which is the number of cache misses.
func (c *Cache) Renders() int64 { return c.renders.Load() }
