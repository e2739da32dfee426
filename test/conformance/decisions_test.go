//go:build linux

package conformance

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	model "github.com/reconciler/reconciler/internal/model/object"

	"github.com/reconciler/reconciler/internal/policy/rbac"
)

// compareProjects asks whether a project permits an application's repository and destination.
func (w *world) compareProjects(t *testing.T) {
	cases := generateCases("project", 40, func(d dice) object {
		repos := []string{
			"*", "https://git.test/shop/*", "https://git.test/*", "https://git.test/**", "https://git.test/shop/web", "https://git.test/shop/web.git",
			"!https://git.test/shop/web*", "https://GIT.test/shop/*", "git@git.test:shop/*", "*web*",
		}
		project := object{"sourceRepos": []string{"*"}, "destinations": []object{{"server": "*", "namespace": "*"}}}
		if d.IntN(2) == 0 {
			project["sourceRepos"] = slices.Compact(slices.Sorted(slices.Values(several(d, 3, func() string { return pick(d, repos...) }))))
		} else {
			namespaces := []string{"*", "shop", "shop-*", "!shop-prod", "!kube-*", "*-prod", "{shop,blog}", "sho?"}
			d.Shuffle(len(namespaces), func(i, j int) { namespaces[i], namespaces[j] = namespaces[j], namespaces[i] })
			var destinations []object
			for _, namespace := range namespaces[:1+d.IntN(3)] {
				where := pick(d, object{"server": "*"}, object{"server": inCluster}, object{"name": "in-cluster"}, object{"name": "prod-*"},
					object{"server": "https://*.test"}, object{"server": "!https://prod-eu.test"}, object{"name": "!staging"})
				destinations = append(destinations, merged(where, object{"namespace": namespace}))
			}
			project["destinations"] = destinations
		}
		to := pick(d, object{"server": inCluster}, object{"name": "in-cluster"}, object{"name": "prod-eu"}, object{"server": "https://staging.test"})
		return object{
			"project": project, "to": merged(to, object{"namespace": pick(d, "shop", "shop-prod", "kube-system", "blog")}),
			"from": pick(d, "https://git.test/shop/web", "https://git.test/shop/web.git", "https://git.test/shop/eu/api", "git@git.test:shop/web.git", "https://git.test/Blog/site/"),
		}
	})
	cases = append(cases, testCase{expectation{differs: "Braces in `sourceRepos`"}, "project-braces", object{
		"project": object{"sourceRepos": []string{"https://git.test/{shop,blog}/*"}, "destinations": []object{{"server": "*", "namespace": "*"}}},
		"from":    "https://git.test/shop/web", "to": object{"server": inCluster, "namespace": "shop"},
	}})
	runCases(t, cases, func(t *testing.T, c testCase) {
		project := declaration("AppProject", c.name, field[object](c.input, "project"))
		app := declaration("Application", c.name, object{"project": c.name, "destination": c.input["to"], "source": object{"repoURL": c.input["from"], "path": "."}})
		w.argo.createProject(t, project)
		err := w.argo.createApplication(t, app)
		output, _ := w.reconciler(w.argo.cluster, "validate", writeRoot(t, t.TempDir(), project, app)) // the repository does not exist
		refusals := func(text, repository, destination string) outcome[[2]bool] {
			return outcome[[2]bool]{value: [2]bool{strings.Contains(text, repository), strings.Contains(text, destination)}}
		}
		argo := refusals(fmt.Sprint(err), "is not permitted in project", "do not match any of the allowed destinations")
		if err != nil && argo.value == [2]bool{} {
			t.Fatal(err)
		}
		compare(t, c.expectation, argo, refusals(string(output), "does not permit the repository", "does not permit namespace"))
	})
}

// compareWindows asks whether a manual sync may start now. Argo CD has no way to ask about another time, or about an automated sync.
func (w *world) compareWindows(t *testing.T) {
	cases := generateCases("window", 30, func(d dice) object {
		var windows []object
		for i := range 1 + d.IntN(3) {
			zone := pick(d, "UTC", "Asia/Kolkata", "America/Los_Angeles")
			location, _ := time.LoadLocation(zone) // all three exist
			// A window began one to two hours ago, or five to six, so that it is far from its ends. The minute keeps it unique.
			began := time.Now().In(location).Add(-time.Duration(pick(d, 1, 5)) * time.Hour)
			window := object{
				"kind": pick(d, "allow", "deny"), "schedule": fmt.Sprintf("%d %d * * *", i, began.Hour()), "duration": "3h", "timeZone": zone,
				"manualSync": d.IntN(3) == 0, "andOperator": d.IntN(3) == 0,
			}
			scopes := []object{{"applications": []string{pick(d, "*", "window-*", "other")}}, {"namespaces": []string{pick(d, "window-*", "other")}}, {"clusters": []string{pick(d, inCluster, "https://other")}}}
			windows = append(windows, merged(merged(window, pick(d, scopes...)), pick(d, scopes...)))
		}
		return object{"syncWindows": windows, "sourceRepos": []string{"*"}, "destinations": []object{{"server": "*", "namespace": "*"}}}
	})
	runCases(t, cases, func(t *testing.T, c testCase) {
		project := declaration("AppProject", c.name, c.input)
		app := application(c.name, object{"project": c.name, "source": object{"repoURL": w.url, "path": "empty"}})
		w.argo.createProject(t, project)
		must(t, w.argo.createApplication(t, app))
		var theirs struct{ CanSync bool }
		must(t, w.argo.call(http.MethodGet, "/applications/"+c.name+"/syncwindows", nil, &theirs))
		output, err := w.reconciler(w.argo.cluster, "windows", writeRoot(t, t.TempDir(), project, app), "-o", "json")
		must(t, err)
		var ours struct{ Applications []struct{ Manual bool } }
		must(t, json.Unmarshal(output, &ours))
		compare(t, c.expectation, outcome[bool]{value: theirs.CanSync}, outcome[bool]{value: ours.Applications[0].Manual})
	})
}

// compareRBAC calls our policy's package, since the binary answers only to a user who has signed in.
func (w *world) compareRBAC(t *testing.T) {
	cases := generateCases("policy", 30, func(d dice) object {
		lines := several(d, 5, func() string {
			return strings.Join([]string{
				"p", pick(d, "kim", "role:dev", "role:dev", "role:ops"), pick(d, "applications", "applications", "*", "logs"), pick(d, "*", "*", "get", "sync", "action/*", "s*"),
				pick(d, "*", "*/*", "shop/*", "shop/web", "*/web-*", "shop/[aw]*", "blog/*"), pick(d, "allow", "allow", "allow", "deny"),
			}, ", ")
		})
		lines = append(lines, "g, kim, "+pick(d, "role:dev", "role:dev", "role:readonly", "role:admin"), pick(d, "g, role:dev, role:ops", "# a comment"))
		return object{"policy": strings.Join(lines, "\n"), "action": pick(d, "get", "sync", "override", "action/apps/Deployment/restart"), "name": pick(d, "web", "web-eu", "api")}
	})
	runCases(t, cases, func(t *testing.T, c testCase) {
		text, action, name := field[string](c.input, "policy"), field[string](c.input, "action"), field[string](c.input, "name")
		file := filepath.Join(t.TempDir(), "policy.csv")
		must(t, os.WriteFile(file, []byte(text), 0o644))
		output, _ := w.argo.Command("admin", "settings", "rbac", "can", "kim", action, "applications", "shop/"+name, "--policy-file", file).Output() // "No" exits with 1
		answer := strings.TrimSpace(string(output))
		if answer != "Yes" && answer != "No" {
			t.Fatal(answer)
		}
		policy, findings := rbac.Read(model.New(object{"data": object{"policy.csv": text}}, model.Position{}))
		if findings.Failed() {
			t.Fatal(findings.Summary())
		}
		allowed := policy.Permissions(nil, []string{"kim"}).Allow(rbac.Request{Resource: "applications", Action: rbac.Action(action), Project: "shop", Name: name})
		compare(t, c.expectation, outcome[bool]{value: answer == "Yes"}, outcome[bool]{value: allowed})
	})
}
