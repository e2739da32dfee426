//go:build linux

package conformance

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

// history is a case of testdata/syncs.yaml: an application, and the commits to sync one after the other.
type history struct {
	// Application and Project are merged over the defaults.
	Application, Project object
	// Before is applied with kubectl on both clusters first.
	Before []object
	// Commits lists each commit's objects.
	Commits [][]object
	// Remove deletes the application at the end.
	Remove bool
}

// afterSync is what one side has done in one sync.
type afterSync struct {
	Failed  bool
	Objects map[string]object
	// Order lists the creations and deletions of the ConfigMaps with the label ordered.
	Order []string
}

func (w *world) compareSyncs(t *testing.T) {
	w.argo.StartController(t)
	ourCluster := startCluster(t, w.program)
	runCases(t, w.readCases(t, "testdata/syncs.yaml"), func(t *testing.T, c testCase) {
		var h history
		must(t, yaml.UnmarshalStrict(toJSON(t, c.input), &h))
		repo := w.repo.Sibling(c.name)
		project := declaration("AppProject", c.name, merged(object{
			"sourceRepos": []string{"*"}, "destinations": []object{{"server": "*", "namespace": "*"}}, "clusterResourceWhitelist": []object{{"group": "*", "kind": "*"}},
		}, h.Project))
		source := object{"repoURL": w.urlOf(c.name), "path": "."}
		app := merged(application(c.name, object{"project": c.name, "source": source}), h.Application)
		w.argo.createProject(t, project)
		must(t, w.argo.createApplication(t, app))
		// The guard asks for approval where Argo CD just deletes. Its own tests are elsewhere.
		project = merged(project, object{"spec": object{"deletionGuard": object{"maxPercent": 100}}})
		root := filepath.Join(t.TempDir(), c.name) // the folder's name is the root's
		must(t, os.Mkdir(root, 0o755))
		for _, each := range []*cluster{w.argo.cluster, ourCluster} {
			items := append([]object{{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": c.name}}}, h.Before...)
			each.kubectl(t, string(toJSON(t, object{"apiVersion": "v1", "kind": "List", "items": items})), "apply", "-n", c.name, "-f", "-")
		}
		differences := ""
		step := func(label string, argoSync func() error, declarations ...object) {
			argo := observe(t, w.argo.cluster, c.name, argoSync)
			ours := observe(t, ourCluster, c.name, func() error {
				_, err := w.reconciler(ourCluster, "apply", writeRoot(t, root, declarations...), "--prune", "--timeout", "1m")
				return err
			})
			if difference := differenceOf(t, argo, ours); difference != "" {
				differences += label + ":\n" + difference
			}
		}
		for i, objects := range h.Commits {
			commit := repo.Commit("A step", map[string]string{"objects.json": string(toJSON(t, object{"apiVersion": "v1", "kind": "List", "items": objects}))})
			step(fmt.Sprint("commit ", i+1), func() error { return w.argo.sync(t, c.name, commit) }, project, app)
		}
		if h.Remove {
			step("the removal", func() error { return w.argo.remove(t, c.name) }, project)
		}
		c.check(t, differences)
	})
}

func toJSON(t *testing.T, value any) []byte {
	encoded, err := json.Marshal(value)
	must(t, err)
	return encoded
}

// sync runs a manual sync with pruning, and waits for its end.
func (a *argoCD) sync(t *testing.T, name, commit string) error {
	var app object
	// A refresh gives the controller the revision's conditions, such as an object that the project forbids.
	must(t, a.call(http.MethodGet, "/applications/"+name+"?refresh=hard", nil, &app))
	options := object{"items": field[[]any](app, "spec", "syncPolicy", "syncOptions")}
	start := func() error {
		return a.call(http.MethodPost, "/applications/"+name+"/sync", object{"prune": true, "revision": commit, "syncOptions": options}, nil)
	}
	if err := start(); err != nil {
		return err
	}
	var state object
	asked := time.Now()
	eventually(t, "Argo CD's sync", func() error {
		app = nil
		err := a.call(http.MethodGet, "/applications/"+name, nil, &app)
		state = field[object](app, "status", "operationState")
		// Now and then Argo CD's controller does not begin a sync. A refresh queues the application again.
		if err == nil && state == nil && time.Since(asked) > 15*time.Second {
			asked = time.Now()
			if app["operation"] == nil {
				err = start()
			} else {
				err = a.call(http.MethodGet, "/applications/"+name+"?refresh=normal", nil, nil)
			}
		}
		if app["operation"] != nil || state["finishedAt"] == nil || field[string](state, "operation", "sync", "revision") != commit {
			return errors.Join(err, fmt.Errorf("it is %v: %v; the request is %v", state["phase"], state["message"], app["operation"]))
		}
		return nil
	})
	if state["phase"] != "Succeeded" {
		return refusal{field[string](state, "message")}
	}
	return nil
}

// remove deletes an Application as its parent would, so that its finalizers decide what else goes.
func (a *argoCD) remove(t *testing.T, name string) error {
	a.cluster.kubectl(t, "", "delete", "application", name, "-n", "argocd", "--timeout", "2m")
	return nil
}

// observe runs a sync, and returns its effect on a namespace.
func observe(t *testing.T, c *cluster, namespace string, sync func() error) outcome[afterSync] {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	must(t, err)
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(namespace)
	options := metav1.ListOptions{LabelSelector: "ordered"}
	before, err := configMaps.List(t.Context(), options)
	must(t, err)
	options.ResourceVersion = before.ResourceVersion
	events, err := configMaps.Watch(t.Context(), options)
	must(t, err)
	defer events.Stop()

	var result afterSync
	if err := sync(); err != nil {
		t.Log(err)
		result.Failed = !strings.HasPrefix(err.Error(), "exit status 3") // a held step is no failure
	}
	end, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "end-", Labels: map[string]string{"ordered": ""}}}, metav1.CreateOptions{})
	must(t, err)
	deleted := map[types.UID]bool{}
	for event := range events.ResultChan() {
		changed := event.Object.(*corev1.ConfigMap)
		if changed.Name == end.Name {
			break
		}
		// A deletion counts when it is asked for, since Argo CD's sync may end before its last object has gone.
		if changed.DeletionTimestamp != nil {
			event.Type = watch.Deleted
		}
		if event.Type != watch.Modified && !deleted[changed.UID] {
			deleted[changed.UID] = event.Type == watch.Deleted
			result.Order = append(result.Order, fmt.Sprint(event.Type, " ", cmp.Or(changed.GenerateName, changed.Name)))
		}
	}
	must(t, configMaps.Delete(t.Context(), end.Name, metav1.DeleteOptions{}))
	result.Objects = liveObjects(t, c, namespace)
	return outcome[afterSync]{value: result}
}

// liveObjects returns a namespace's objects, without what the cluster has filled in differently for each.
func liveObjects(t *testing.T, c *cluster, namespace string) map[string]object {
	var list struct{ Items []object }
	must(t, json.Unmarshal(c.kubectl(t, "", "get", "configmaps,secrets,services,deployments,serviceaccounts", "-n", namespace, "-o", "json"), &list))
	list.Items = slices.DeleteFunc(list.Items, func(o object) bool {
		return nameOf(o) == "kube-root-ca.crt" || nameOf(o) == "default" || field[string](o, "metadata", "deletionTimestamp") != ""
	})
	for _, o := range list.Items {
		metadata := field[object](o, "metadata")
		maps.DeleteFunc(field[object](metadata, "annotations"), func(name string, _ any) bool { return path.Dir(name) == "deployment.kubernetes.io" })
		o["metadata"] = object{"name": cmp.Or(field[string](metadata, "generateName"), nameOf(o)), "labels": metadata["labels"], "annotations": metadata["annotations"]}
		o["values"] = maps.Clone(field[object](o, "data")) // byObject hides a Secret's data
		delete(o, "status")
		delete(field[object](o, "spec"), "clusterIP")
		delete(field[object](o, "spec"), "clusterIPs")
	}
	return byObject(list.Items)
}
