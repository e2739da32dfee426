package bench

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const webhookSecret = "bench"

// controller is `reconciler run` on a cluster.
type controller struct {
	*cluster
	seen              *observer
	kubeconfig, cache string
	listen, profiler  string
	// env is added to the environment.
	env       []string
	process   process
	profiling sync.WaitGroup
	workers   *workerPeak
	kill      func()
	// log is the file that the last process has logged to.
	log string
	// One of mayFail is in each error that is expected.
	mayFail []string
}

func (c *cluster) newController(latency time.Duration) *controller {
	return c.newControllerSeenBy(c.observe(), latency)
}

func (c *cluster) newControllerSeenBy(seen *observer, latency time.Duration) *controller {
	ctl := &controller{cluster: c, seen: seen, kubeconfig: c.kubeconfig(latency), cache: c.TempDir(), listen: c.freeAddress(), profiler: c.freeAddress()}
	ctl.env = []string{"RECONCILER_WEBHOOK_SECRET=" + webhookSecret, "AWS_EC2_METADATA_DISABLED=true"}
	ctl.kill = func() {}
	c.Cleanup(ctl.profiling.Wait)
	return ctl
}

func (ctl *controller) start() {
	cmd := exec.Command(ctl.program, "run", ctl.url, "--ref", "main", "--path", "apps",
		"--kubeconfig", ctl.kubeconfig, "--cache-dir", ctl.cache, "--listen", ctl.listen, "--pprof", ctl.profiler)
	log, err := os.Create(filepath.Join(ctl.TempDir(), "log"))
	ctl.check(err)
	cmd.Env = append(os.Environ(), ctl.env...)
	cmd.Stderr = log
	ctl.log = log.Name()
	kill := ctl.background(cmd)
	ctl.process = process(cmd.Process.Pid)
	ctl.workers = sampleWorkers(ctl.process)
	stopSampling := ctl.workers.stop
	ctl.kill = ctl.once(func() {
		stopSampling()
		kill()
	})
	ctl.Cleanup(func() {
		_ = log.Close() // we wrote nothing
		ctl.reportErrors(log.Name())
	})
}

// reportErrors fails the benchmark with the first few errors of a log that were not expected.
func (ctl *controller) reportErrors(log string) {
	text, err := os.ReadFile(log)
	ctl.check(err)
	lines := slices.DeleteFunc(regexp.MustCompile(`.*level=ERROR.*`).FindAllString(string(text), -1), func(line string) bool {
		return slices.ContainsFunc(ctl.mayFail, func(part string) bool { return strings.Contains(line, part) })
	})
	for _, line := range lines[:min(len(lines), 5)] {
		ctl.Errorf("the controller said: %s", line)
	}
}

func (ctl *controller) close() {
	ctl.profiling.Wait()
	ctl.kill()
	ctl.stop()
}

func fetch(request *http.Request) ([]byte, error) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusBadRequest {
		return nil, fmt.Errorf("%s: %s: %s", request.URL, response.Status, body)
	}
	return body, err
}

// get returns nothing while the server is not listening, or refuses.
func get(address, path string) []byte {
	request, _ := http.NewRequest(http.MethodGet, "http://"+address+path, nil) // the URL is sound
	body, _ := fetch(request)
	return body
}

// metric costs the controller a listing of every application, so it belongs outside of what is measured.
func (ctl *controller) metric(name string) float64 {
	metrics := get(ctl.listen, "/metrics")
	if metrics == nil {
		ctl.Fatal("the controller gives no metrics")
	}
	return sum(metrics, name)
}

func (ctl *controller) usage() usage { return usageOf([]*cluster{ctl.cluster}, ctl) }

func (ctl *controller) webhook() { ctl.webhookFor(ctl.url) }

func (ctl *controller) webhookFor(url string) {
	ctl.sendWebhook("http://"+ctl.listen, fmt.Sprintf(`{"ref": "refs/heads/main", "repository": {"clone_url": %q}}`, url))
}

// sendWebhook posts a push event as GitHub does.
func (s *session) sendWebhook(server, body string) {
	mac := hmac.New(sha256.New, []byte(webhookSecret))
	mac.Write([]byte(body))
	request, err := http.NewRequest(http.MethodPost, server+"/api/webhook", strings.NewReader(body))
	s.check(err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "X-Github-Event": {"push"}, "X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))}}
	_, err = fetch(request)
	s.check(err)
}

// first is timed from the start of the process, with an empty cache.
func (ctl *controller) first() time.Duration { return ctl.firstOf(5 * ctl.n) }

func (ctl *controller) firstOf(writes int) time.Duration {
	took := ctl.seen.time(writes, func() {
		ctl.start()
		ctl.profile("first", ctl.perApplication(12*time.Millisecond))
	})
	ctl.rest()
	return took
}

// land is timed from the webhook.
func (ctl *controller) land(writes int, files map[string]string) time.Duration {
	ctl.repo.Commit("A change", files)
	took := ctl.seen.time(writes, ctl.webhook)
	ctl.rest()
	return took
}

func (ctl *controller) one() time.Duration {
	ctl.profile("one", 10*time.Second)
	return median(9, func(round int) time.Duration { return ctl.land(1, ctl.format.overlay(appName(round%ctl.n), round)) })
}

// heal is timed from the start of the hand edit.
func (ctl *controller) heal() time.Duration {
	return median(9, func(round int) time.Duration {
		defer ctl.rest()
		return ctl.seen.time(2, func() {
			_, err := ctl.client.AppsV1().Deployments(namespace).
				Patch(ctl.Context(), appName(round%ctl.n)+"-web", types.MergePatchType, []byte(`{"spec": {"replicas": 7}}`), metav1.PatchOptions{FieldManager: "kubectl-edit"})
			ctl.check(err)
		})
	})
}

// overtake times a commit to the last application, pushed when a commit to the base has begun to land.
func (ctl *controller) overtake() (one, all time.Duration) {
	last := appName(ctl.n - 1)
	ctl.repo.Commit("A change", ctl.format.base(100))
	ctl.repo.Write(ctl.format.overlay(last, 100))
	ctl.repo.Git("commit", "--all", "--message", "An urgent change")
	began := time.Now()
	ctl.webhook()
	ctl.seen.next()
	ctl.repo.Git("push", "origin", "HEAD")
	pushed := time.Now()
	ctl.webhook()
	for range ctl.n {
		w := ctl.seen.next()
		all = w.at.Sub(began)
		if w.name == last+"-settings" {
			one = w.at.Sub(pushed)
		}
	}
	ctl.rest()
	return one, all
}

// idle returns the share of a core over more than one poll.
func (ctl *controller) idle() float64 {
	const period = 70 * time.Second
	before := ctl.usage()
	time.Sleep(period)
	return ctl.usage().since(before).ours().Seconds() / period.Seconds()
}

// restart returns how many objects a new process writes.
func (ctl *controller) restart() int {
	ctl.kill()
	ctl.start()
	ctl.settle()
	return len(ctl.seen.writes) + int(ctl.metric("reconciler_writes_total"))
}
