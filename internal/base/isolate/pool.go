package isolate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/reconciler/reconciler/internal/base/background"
)

// Command is the subcommand that starts this binary as a worker. The worker must then call Handlers.Serve.
const Command = "evaluate"

// idleTimeout is how long an idle worker is kept.
// The last idle worker is never stopped, so that the next render need not wait for one to start.
const idleTimeout = 5 * time.Second

// Pool starts workers on demand. A nil Pool, which is for tests, evaluates in this process and without limits.
type Pool struct {
	limits    Limits
	scheduler *background.Scheduler

	mu   sync.Mutex
	idle []*process
}

// NewPool returns a pool with no worker yet.
func NewPool(limits Limits) *Pool {
	return &Pool{limits: limits, scheduler: background.NewScheduler(runtime.GOMAXPROCS(0), nil)}
}

type ownerKey struct{}

// WithOwner returns a context that attributes each Call to a project, for fair scheduling.
func WithOwner(ctx context.Context, project string) context.Context {
	return context.WithValue(ctx, ownerKey{}, project)
}

// Call runs a function in a worker. Unlike with Run, the function cannot ask the parent process for more data.
// At most one call runs on each core, and projects take turns.
func Call[In, Out any](ctx context.Context, p *Pool, function func(In) Out, in In) (Out, error) {
	if p == nil {
		return function(in), nil
	}
	owner, _ := ctx.Value(ownerKey{}).(string)
	policy := background.Policy{Owner: owner}
	var failed error
	out, err := background.Start(ctx, p.scheduler, policy, func(ctx context.Context) (out Out) {
		out, failed = Run(ctx, p, WithoutRequests(function), in, nil)
		return out
	}).Wait(policy)
	return out, cmp.Or(err, failed)
}

// Run calls evaluate in a worker. When the worker asks for more data, respond answers, on the caller's goroutine.
// Since respond may block, Run does not limit how many workers run at once: the caller must.
func Run[In, Out, Q, A any](ctx context.Context, p *Pool, evaluate Evaluator[In, Out, Q, A], in In, respond func(Q) A) (out Out, _ error) {
	if p == nil {
		return evaluate(in, respond), nil
	}
	if ctx.Err() != nil {
		return out, ctx.Err()
	}
	worker, err := p.take()
	if err != nil {
		return out, fmt.Errorf("its evaluation cannot be started: %w", err)
	}
	keep := context.AfterFunc(ctx, worker.kill)
	limits := p.limits
	out, err = exchange[Out](worker.wire, &limits, in, respond)
	if keep() && err == nil {
		p.put(worker)
		return out, nil
	}
	worker.stop()
	if ctx.Err() != nil {
		return out, ctx.Err()
	}
	return out, limits.explain(worker.cmd.ProcessState)
}

// exchange sends the input, and serves the worker's requests until the result arrives. It
// updates limits if the input or a response extends the time limit.
func exchange[Out, In, Q, A any](w *wire, limits *Limits, in In, respond func(Q) A) (out Out, err error) {
	usual := limits.Time
	limits.extend(usual, in)
	err = send(w, frame{Evaluator: nameOf[In](), Limits: *limits}, in)
	for err == nil {
		var f frame
		f, err = w.receive()
		if f.IsResult {
			return decode[Out](w, f)
		}
		var request Q
		if err == nil {
			request, err = decode[Q](w, f)
		}
		if err != nil {
			break
		}
		reply := respond(request)
		limits.extend(usual, reply)
		err = send(w, frame{Limits: *limits}, reply)
	}
	return out, err
}

func (p *Pool) take() (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		last := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if !last.hasExited() {
			return last, nil
		}
		last.stop()
	}
	return startWorker()
}

func (p *Pool) put(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, worker)
	if worker.idleTimer == nil {
		worker.idleTimer = time.AfterFunc(idleTimeout, func() { p.retire(worker) })
	}
	worker.idleTimer.Reset(idleTimeout)
}

func (p *Pool) retire(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, worker); i >= 0 && len(p.idle) > 1 {
		p.idle = slices.Delete(p.idle, i, i+1)
		worker.stop()
	}
}

// Close stops the idle workers. A busy worker stops when its context ends.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		worker.stop()
	}
	p.idle = nil
}

// process is one worker. Its standard error is discarded, since a crash message may contain a secret.
type process struct {
	cmd       *exec.Cmd
	wire      *wire
	exited    chan struct{}
	idleTimer *time.Timer
}

func startWorker() (*process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(program, Command), exited: make(chan struct{})}
	p.cmd.Env = workerEnvironment()
	input, inputErr := p.cmd.StdinPipe()
	output, outputErr := p.cmd.StdoutPipe()
	p.wire, err = newWire(output, input)
	if err := errors.Join(inputErr, outputErr, err); err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the exit status is read from ProcessState
		close(p.exited)
	}()
	return p, nil
}

// workerEnvironment sets up a worker's Go runtime from its start. There is a worker for each core, so many threads in one would only
// spin and hold memory. It needs two, so that the limits are enforced while a stack is copied. Nobody profiles a worker's heap.
func workerEnvironment() []string {
	return append(os.Environ(), "GOMAXPROCS=2", "GODEBUG="+os.Getenv("GODEBUG")+",memprofilerate=0")
}

func (p *process) kill() { _ = p.cmd.Process.Kill() } // the worker may have exited

func (p *process) stop() {
	p.kill()
	<-p.exited
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}
