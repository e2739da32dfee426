package faults

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/reconciler/reconciler/test/testenv/tools"
)

// loop is the process under test, and the commands that people run beside it.
type loop struct {
	h                          *history
	program, dir, cache, state string
	env, flags                 []string

	mu      sync.Mutex
	process *exec.Cmd
	ended   chan struct{}
	killed  bool
	// output is what this process has written, apart from the other replicas.
	output *story
}

func newLoop(h *history, program, kubeconfig string) *loop {
	dir, err := os.MkdirTemp("", "h") // a provider's socket has a short limit on its path
	must(h.t, err)
	l := &loop{h: h, program: program, dir: dir, cache: dir + "/cache", state: h.namespace + "-state"}
	providers, err := tools.Mirror(dir + "/mirror")
	must(h.t, err)
	l.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "CLOCK=" + dir + "/clock", "KUBECONFIG=" + kubeconfig, "TF_CLI_CONFIG_FILE=" + providers,
		"RECONCILER_STATE_NAMESPACE=" + l.state, "RECONCILER_ARGOCD_NAMESPACE=" + h.argoNamespace(), "RECONCILER_TOFU_DIR=" + dir,
	}
	must(h.t, os.WriteFile(dir+"/kubeconfig", fmt.Appendf(nil, "{apiVersion: v1, kind: Config, current-context: relay,"+
		" clusters: [{name: relay, cluster: {server: %q}}], contexts: [{name: relay, context: {cluster: relay}}]}", h.api.url), 0o644))
	h.api.kill = l.kill
	h.t.Cleanup(func() {
		l.kill()
		if l.ended != nil {
			<-l.ended
		}
		_ = os.RemoveAll(dir) // a provider may still be at work
	})
	return l
}

func (l *loop) start() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.process = exec.Command(l.program, "run", l.h.git.url, "--interval", "300ms", "--kubeconfig", l.dir+"/kubeconfig", "--cache-dir", l.cache)
	l.process.Args = append(l.process.Args, l.flags...)
	l.output = &story{}
	l.process.Env, l.process.Stderr, l.process.WaitDelay, l.killed = l.env, io.MultiWriter(l.h.story, l.output), time.Second, false
	must(l.h.t, l.process.Start())
	process, ended := l.process, make(chan struct{})
	l.ended = ended
	go func() {
		_ = process.Wait() // revive judges why
		close(ended)
	}()
}

func (l *loop) kill() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.process == nil { // a timed fault can come before the first start
		return
	}
	_ = l.process.Process.Kill() // it may be dead already
	l.killed = true
}

func (l *loop) signal(s os.Signal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.process.Process.Signal(s) // it may be dead already
}

// stop ends the controller as a rolling update would. The next revive waits for that.
func (l *loop) stop() {
	l.signal(syscall.SIGCONT)
	l.signal(syscall.SIGTERM)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.killed = true
}

// revive starts the controller again, as a kubelet would. It may end by itself only if it cannot reach the cluster as it starts.
func (l *loop) revive() {
	l.mu.Lock()
	killed := l.killed
	l.mu.Unlock()
	if killed {
		<-l.ended
	}
	select {
	case <-l.ended:
	default:
		return
	}
	if !killed && !strings.Contains(l.output.String(), "error: reach the cluster") {
		l.h.judge.locked(func() { l.h.judge.breach(notConverged, "the controller has ended") })
	}
	l.h.story.note("start again")
	l.start()
}

func (l *loop) limitFiles(bytes string) {
	_ = exec.Command("prlimit", "--pid", fmt.Sprint(l.process.Process.Pid), "--fsize="+bytes+":").Run() // it may just have been killed
}

// setClock uses a link, which changes in one step.
func (l *loop) setClock(shift time.Duration) {
	must(l.h.t, os.Symlink(shift.String(), l.dir+"/next"))
	must(l.h.t, os.Rename(l.dir+"/next", l.dir+"/clock"))
}

func (l *loop) commandCache() string { return filepath.Join(l.dir, "own-cache") }

// command runs one with no faults and a cache of its own, and returns all that it prints.
func (l *loop) command(args ...string) (string, error) {
	cmd := exec.Command(l.program, args...)
	cmd.Env = append([]string{"RECONCILER_CACHE_DIR=" + l.commandCache()}, l.env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}
