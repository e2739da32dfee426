package bench

import (
	"bytes"
	"flag"
	"net"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/reconciler/reconciler/test/testenv/gitserver"
	"github.com/reconciler/reconciler/test/testenv/tools"
)

// go test takes its flags from package variables.
var (
	size       = flag.Int("applications", 1000, "how many applications")
	formatName = flag.String("format", "kustomize", "kustomize, helm or cue")
	runs       = flag.Int("runs", 3, "of how many runs, each on a new cluster, a first sync or a commit to the base is the median")
	interval   = flag.Duration("interval", time.Minute, "how often the controller of BenchmarkMixed polls")
	profiles   = flag.String("profiles", "", "a folder for the controller's CPU and heap profiles")
)

// session is one benchmark's programs and repository.
type session struct {
	*testing.B
	format  format
	n       int
	program string
	repo    *gitserver.Repo
	url     string
}

func newSession(b *testing.B, n int) *session {
	f, known := formats()[*formatName]
	if !known {
		b.Fatalf("there is no format %s", *formatName)
	}
	tools.Require(b, f.command("")[0])
	s := newSessionOf(b, n, func(url string) map[string]string { return f.files(n, url) })
	s.format = f
	return s
}

// newSessionOf is for a workload of n applications that has no format. Its root is the folder apps.
func newSessionOf(b *testing.B, n int, files func(url string) map[string]string) *session {
	if n < 1 || *runs < 1 {
		b.Fatal("-applications and -runs must be at least 1")
	}
	tools.Require(b, "reconciler", "kube-apiserver", "kubectl")
	s := &session{B: b, n: n, program: "reconciler", repo: gitserver.New(b)}
	s.url = s.repo.ServeHTTP("").URL
	for _, dir := range []string{".git", s.repo.Bare} { // it would run in the background
		s.repo.Git("--git-dir", dir, "config", "gc.auto", "0")
	}
	s.repo.Commit("The fleet", files(s.url))
	s.repo.Git("remote", "set-url", "origin", s.url)
	s.repo.Git("gc", "--quiet")
	s.repo.Git("--git-dir", s.repo.Bare, "gc", "--quiet")
	return s
}

func (s *session) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// once returns f as a function that runs at most once, and at the end at the latest.
func (s *session) once(f func()) func() {
	f = sync.OnceFunc(f)
	s.Cleanup(f)
	return f
}

func (s *session) background(cmd *exec.Cmd) (kill func()) {
	s.check(cmd.Start())
	return s.once(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	})
}

func (s *session) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	defer listener.Close()
	return listener.Addr().String()
}

const patience = 20 * time.Minute

func (s *session) await(what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

// run returns what a command printed in the work tree. It must end with the status.
func (s *session) run(status int, input []byte, args ...string) []byte {
	cmd := exec.Command(args[0], args[1:]...)
	var complaints bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = s.repo.Dir, bytes.NewReader(input), &complaints
	output, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != status {
		s.Errorf("%s: %v\n%.2000s%.2000s", cmd, err, output, &complaints)
	}
	return output
}

func timed(f func()) time.Duration {
	began := time.Now()
	f()
	return time.Since(began)
}

func median(rounds int, measure func(round int) time.Duration) time.Duration {
	times := make([]time.Duration, rounds)
	for i := range times {
		times[i] = measure(i + 1)
	}
	slices.Sort(times)
	return times[len(times)/2]
}
