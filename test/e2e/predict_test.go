package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

const deploymentWithReference = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: dns, namespace: default}
spec:
  selector: {matchLabels: {app: dns}}
  template:
    metadata: {labels: {app: dns}}
    spec:
      containers: [{name: dns, image: dns, env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]
`

// interceptedUpdates calls before ahead of each update, and loses the update if that fails.
type interceptedUpdates struct {
	next   http.RoundTripper
	before *func() error
}

func (i interceptedUpdates) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodPut {
		if err := (*i.before)(); err != nil {
			return nil, err
		}
	}
	return i.next.RoundTrip(r)
}

func TestAWriteBetweenTheReadAndTheDryRunIsNoDifference(t *testing.T) {
	cluster := startCluster(t, nil)
	for name, text := range map[string]string{
		"repeated": strings.Replace(deploymentWithReference, "env: [", "env: [{name: A}, {name: A}, ", 1),
		"unknown":  strings.Replace(deploymentWithReference, "image: dns", "image: dns, typo: 1", 1),
	} {
		o := fencedObject{t, cluster, name, text}
		patch := func(text string) {
			_, err := cluster.Client().AppsV1().Deployments("default").Patch(t.Context(), name, types.MergePatchType, []byte(text), metav1.PatchOptions{FieldManager: "operator"})
			must(t, err)
		}
		must(t, o.write("us", nil))
		patch(`{"metadata": {"annotations": {"count": "1", "gone": "soon"}}}`)
		live := o.live()
		patch(`{"metadata": {"annotations": {"count": "2", "gone": null}, "labels": {"new": "yes"}}, "spec": {"replicas": 2}}`)
		for writer, wantSame := range map[string]bool{"us": true, "a later commit": false} {
			got, err := cluster.Predict(t.Context(), target.Proposal{Desired: o.by(writer), Live: live})
			must(t, err)
			if target.Same(live, got.After) != wantSame {
				t.Errorf("%s, by %s: the write would turn\n%v\ninto\n%v", name, writer, target.Content(live), target.Content(got.After))
			}
		}
	}
}

// A transcript cannot put a write between a plan's read and its dry runs, so this test asks for the prediction itself.
func TestADryRunWithoutAVerdictLeadsToNoReplacement(t *testing.T) {
	var beforeUpdate func() error
	cluster := startCluster(t, func(next http.RoundTripper) http.RoundTripper { return interceptedUpdates{next, &beforeUpdate} })
	patch := func(manager string, kind types.PatchType, text string) {
		_, err := cluster.Client().AppsV1().Deployments("default").Patch(t.Context(), "dns", kind, []byte(text), metav1.PatchOptions{FieldManager: manager})
		must(t, err)
	}
	p := target.Proposal{Desired: &unstructured.Unstructured{}}
	// The Deployment is paused, so that a rollout adds no conflicts to those that the test causes.
	paused := deploymentWithReference + "  paused: true\n"
	must(t, yaml.Unmarshal([]byte(paused), p.Desired))
	patch(target.Manager, types.ApplyPatchType, paused)
	patch("kubectl-patch", types.JSONPatchType, `[{"op": "replace", "path": "/spec/template/spec/containers/0/env/0", "value": {"name": "POD", "value": "x"}}]`)
	live, err := cluster.Fetch(t.Context(), object.RefOf(p.Desired))
	must(t, err)
	p.Live = live

	burst, lose := 5, false
	beforeUpdate = func() error {
		if lose {
			return errors.New("the request is lost")
		}
		if burst > 0 {
			patch("operator", types.MergePatchType, fmt.Sprintf(`{"metadata": {"labels": {"left": "%d"}}}`, burst))
			burst--
		}
		return nil
	}
	got, err := cluster.Predict(t.Context(), p)
	want := []string{`spec.template.spec.containers[name="dns"].env[name="POD"].value`}
	if err != nil || len(got.Immutable) > 0 || !slices.Equal(got.Claim.Clashes, want) {
		t.Errorf("after a burst of writes: immutable are %v, clashes %v, and the error is %v; want the clashes %v", got.Immutable, got.Claim.Clashes, err, want)
	}
	lose = true
	if got, err := cluster.Predict(t.Context(), p); err == nil {
		t.Errorf("with lost requests: no error, and immutable are %v", got.Immutable)
	}
}
