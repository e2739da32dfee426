package faults

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// patience bounds every wait. It is no measure of speed.
const patience = 5 * time.Minute

// await records a breach unless a check comes to find nothing wrong.
func (h *history) await(check func() string) {
	for deadline := time.Now().Add(patience); len(h.judge.verdict()) == 0; time.Sleep(300 * time.Millisecond) {
		h.revive()
		wrong := check()
		if wrong == "" {
			return
		}
		if time.Now().After(deadline) {
			status, _ := h.loop.command("status")
			h.judge.locked(func() { h.judge.breach(notConverged, wrong+"\n"+status) })
		}
	}
}

// settle does what a person would: it approves what is held, and deletes by hand what it is told to.
func (h *history) settle() {
	h.judge.approve()
	h.await(func() string {
		wrong := h.differences()
		plan, err := h.loop.command("diff", h.git.url, "--kubeconfig", h.loop.dir+"/kubeconfig")
		if unreported := h.unreported(wrong, plan); unreported != "" && err == nil {
			h.judge.locked(func() { h.judge.breach(lostEdit, unreported) })
		}
		// A tenant's mistake lasts until all others have converged in spite of it.
		if wrong == "" && h.tenant != nil && h.tenant.faulty {
			h.tenant.mend()
		}
		if wrong == "" && err != nil {
			wrong = plan
		}
		h.approveAll()
		h.removeStrays(plan)
		return wrong
	})
}

// unreported names a declared object that was not as declared both before and after a plan which does not mention it.
func (h *history) unreported(before, plan string) string {
	live := h.live()
	for name, value := range h.tip().values() {
		if live[name] != value && strings.Contains(before, name+" is ") && !regexp.MustCompile("/"+name+`\b`).MatchString(plan) {
			return fmt.Sprintf("%s is %q, and %q in git, but diff says:\n%s", name, live[name], value, plan)
		}
	}
	return ""
}

// removeStrays deletes what has outlived the state. A plan must list it, unless it is a SaaS object, of which
// nothing else knew, or has left git since the loss, when its application may have had no pass in between.
func (h *history) removeStrays(plan string) {
	if h.sinceLoss == nil {
		return
	}
	for name := range h.live() {
		listed := regexp.MustCompile(`keep \w+ \S+/` + name + ` .*delete the object by hand`).MatchString(plan)
		planned := func(actions string) bool {
			return regexp.MustCompile(`(?m)^ +\S (` + actions + `) \w+ \S+/` + name + `\b`).MatchString(plan)
		}
		unknown := h.sinceLoss[name] && !planned("keep|delete")
		resource := map[string]string{configMap: "configmaps", secret: "secrets", claim: "persistentvolumeclaims"}[kindOf(name)]
		switch {
		case h.tip().values()[name] != "":
		case kindOf(name) == thing && planned("delete"): // the provider fails to destroy an object that is already gone
		case kindOf(name) == thing:
			h.things.remove(name)
		case listed || unknown:
			request := h.cluster.CoreV1().RESTClient().Delete().Namespace(h.namespace).Resource(resource).Name(name)
			h.story.note("delete %s by hand: %v", name, request.Do(h.t.Context()).Error())
		}
	}
}

func (h *history) approveAll() {
	for app, steps := range h.awaitingApproval() {
		for _, step := range steps {
			if strings.HasPrefix(step, "forget ") {
				h.things.remove(path.Base(step))
			}
		}
		out, _ := h.loop.command("approve", app) // the hold may just have lapsed
		h.story.note("%s", strings.TrimSpace(out))
	}
}

// awaitingApproval returns the held steps of each application.
func (h *history) awaitingApproval() map[string][]string {
	held := map[string][]string{}
	records, err := h.cluster.CoreV1().ConfigMaps(h.loop.state).List(h.t.Context(), metav1.ListOptions{LabelSelector: "reconciler.dev/state=application"})
	must(h.t, err)
	for _, item := range records.Items {
		var record struct {
			Name             string
			Status, Approval struct {
				Digest string
				Held   []string
			}
		}
		must(h.t, json.Unmarshal([]byte(item.Data["record"]), &record))
		if record.Status.Digest != "" && record.Status.Digest != record.Approval.Digest {
			held[record.Name] = record.Status.Held
		}
	}
	return held
}

// live returns the value of each object that is ours, or may once have been.
func (h *history) live() map[string]string {
	ctx, core, all, values := h.t.Context(), h.cluster.CoreV1(), metav1.ListOptions{}, h.things.all()
	configMaps, err := core.ConfigMaps(h.namespace).List(ctx, all)
	must(h.t, err)
	for _, c := range configMaps.Items {
		if kindOf(c.Name) == configMap && c.Annotations["reconciler.dev/root"] != "another" {
			values[c.Name] = c.Data["value"]
		}
	}
	secrets, err := core.Secrets(h.namespace).List(ctx, all)
	must(h.t, err)
	for _, s := range secrets.Items {
		values[s.Name] = strings.TrimPrefix(string(s.Data["value"]), marker)
	}
	if password, host, found := strings.Cut(values[generated], "@"); found {
		values[generated], h.password = host, cmp.Or(h.password, password)
		if password != h.password {
			h.judge.locked(func() { h.judge.breach(lostPassword, generated) })
		}
	}
	claims, err := core.PersistentVolumeClaims(h.namespace).List(ctx, all)
	must(h.t, err)
	for _, c := range claims.Items {
		values[c.Name] = c.Labels["value"]
	}
	return values
}

// differences names what is missing, stale or orphaned.
func (h *history) differences() (wrong string) {
	live, wanted := h.live(), h.tip().values()
	all := maps.Clone(live)
	maps.Copy(all, wanted)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if got, exists := live[name]; got != wanted[name] || (exists && got == "") {
			wrong += fmt.Sprintf("%s is %q, and %q in git; ", name, got, wanted[name])
		}
	}
	return wrong
}

// checkSecrets looks everywhere but in Secrets, and in git's own objects.
func (h *history) checkSecrets() {
	places := map[string]string{"the log": h.story.String()}
	for _, command := range [][]string{{"status", "-o", "json"}, {"history"}, {"diff", h.git.url}, {"render", h.git.url}} {
		places[command[0]], _ = h.loop.command(command...) // an error's text counts too
	}
	for _, resource := range []string{"configmaps", "events"} {
		records, err := h.cluster.CoreV1().RESTClient().Get().Namespace(h.loop.state).Resource(resource).SetHeader("Accept", "application/json").DoRaw(h.t.Context())
		must(h.t, err)
		places[resource] = string(records)
	}
	_ = filepath.WalkDir(h.loop.dir, func(file string, entry fs.DirEntry, err error) error { // the controller is at work in it
		if err == nil && entry.Type().IsRegular() && !strings.Contains(file, "cache/git/") && !strings.Contains(file, "linux_amd64") {
			content, _ := os.ReadFile(file)
			places[file] = string(content)
		}
		return nil
	})
	for place, text := range places {
		if strings.Contains(text, marker) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(marker))) {
			h.judge.locked(func() { h.judge.breach(leaked, "in "+place) })
		}
	}
}
