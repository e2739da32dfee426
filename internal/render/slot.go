package render

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/source"
)

// slot holds the cached results and the running renders of one request.
// It has several of each if applications track different revisions of the same folder.
type slot struct {
	key slotKey

	mu sync.Mutex
	// perApp says that the result depends on the application, so each application gets a slot of its own.
	// visited says that the slot was requested since the last sweep.
	perApp, visited bool
	entries         []*entry
	running         []*runningRender
}

type entry struct {
	*Result
	// validIn is the latest Git tree for which the result was valid. The next check looks only at the files changed since then.
	validIn source.Tree
	used    bool
	// needsRetry says that the render failed for a reason that may pass, such as a network error. The next lookup starts it again.
	needsRetry bool
}

type runningRender struct {
	task *background.Task[*Result]
	// env is nil until the render has started.
	env atomic.Pointer[env.Env]
	// app and tree are the application and the Git tree for which the render was started.
	app    string
	tree   source.Tree
	wanted bool
}

func (f *runningRender) inputsSoFar() env.Inputs {
	if e := f.env.Load(); e != nil {
		return e.InputsSoFar()
	}
	return env.Inputs{}
}

// tree returns the Git tree that the request reads. It is zero for files on disk, and for a chart from a chart repository.
func (r Request) tree() source.Tree {
	if r.Snapshot == nil {
		return source.Tree{}
	}
	return r.Snapshot.Tree()
}

// accepts reports whether this call can reuse another render, because everything that render read is unchanged.
// readIn is a Git tree in which the inputs are known to be valid.
func (c call) accepts(ctx context.Context, inputs env.Inputs, readIn source.Tree) bool {
	return inputs.ValidFor(ctx, c.host) && (c.Snapshot == nil || inputs.Files.ValidSince(readIn, c.Snapshot))
}

// find returns the newest entry that is valid for the call, or nil.
func (s *slot) find(ctx context.Context, req call) *entry {
	for _, e := range slices.Backward(s.entries) {
		if req.accepts(ctx, e.Inputs, e.validIn) {
			e.used, e.validIn = true, req.tree()
			return e
		}
	}
	return nil
}

// join returns a running render that the call can wait for instead of starting its own, or nil.
// It judges by what the render has read so far.
func (s *slot) join(ctx context.Context, req call) *runningRender {
	for _, f := range s.running {
		if req.accepts(ctx, f.inputsSoFar(), f.tree) {
			f.wanted = true
			return f
		}
	}
	return nil
}

// collect caches the results of finished renders. If a render has read something application-specific, such as the name, collect instead
// moves each running render to appSlot(its application). Pass a nil appSlot if s already belongs to one application.
func (s *slot) collect(appSlot func(app string) *slot) {
	readsApp := func(f *runningRender) bool { return f.inputsSoFar().PerApp() }
	s.perApp = s.perApp || (appSlot != nil && slices.ContainsFunc(s.running, readsApp))
	if s.perApp {
		for _, f := range s.running {
			appSlot(f.app).adopt(f)
		}
		s.running, s.entries = nil, nil
	}
	s.running = slices.DeleteFunc(s.running, func(f *runningRender) bool {
		if !f.task.Done() {
			return false
		}
		if result, err := f.task.Wait(background.Policy{}); err == nil {
			s.entries = append(s.entries, &entry{Result: result, validIn: f.tree})
			result.slot.Store(s)
		}
		return true
	})
}

func (s *slot) adopt(f *runningRender) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, f)
}

// sweep drops the results and renders that nobody has requested since the last sweep, and reports whether the whole slot is unused.
func (s *slot) sweep() (unused bool) {
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return !e.used })
	for _, e := range s.entries {
		e.used, e.needsRetry = false, e.Inputs.Transient
	}
	s.running = slices.DeleteFunc(s.running, func(f *runningRender) bool {
		abandoned := !f.wanted
		if abandoned {
			f.task.Cancel()
		}
		f.wanted = false
		return abandoned
	})
	unused = !s.visited && len(s.running) == 0
	s.visited = false
	return unused
}
