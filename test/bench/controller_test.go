package bench

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
	// mayFail is in the errors that are expected.
	mayFail string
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
		text, _ := os.ReadFile(log.Name())
		for _, line := range regexp.MustCompile(`.*level=ERROR.*`).FindAll(text, 5) {
			if ctl.mayFail == "" || !bytes.Contains(line, []byte(ctl.mayFail)) {
				ctl.Errorf("the controller said: %s", line)
			}
		}
	})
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
	return io.ReadAll(response.Body)
}

// get returns nothing while the controller is not listening.
func get(address, path string) []byte {
	request, _ := http.NewRequest(http.MethodGet, "http://"+address+path, nil) // the URL is sound
	body, _ := fetch(request)
	return body
}

func (ctl *controller) metric(name string) float64 { return sum(get(ctl.listen, "/metrics"), name) }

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
