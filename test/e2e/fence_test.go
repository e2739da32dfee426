package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/model/kinds"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
	"github.com/reconciler/reconciler/internal/sandbox"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCluster starts a sandbox, and returns a client whose requests pass through wrap, which may be nil.
func startCluster(t *testing.T, wrap func(http.RoundTripper) http.RoundTripper) *kube.Cluster {
	box, err := sandbox.Start(build(t))
	must(t, err)
	t.Cleanup(func() { box.Stop() })
	config, err := clientcmd.BuildConfigFromFlags("", box.Kubeconfig)
	must(t, err)
	config.Wrap(wrap)
	cluster, err := kube.New(t.Context(), config, kube.Options{Scheme: kinds.NewScheme(), Concurrency: 4})
	must(t, err)
	return cluster
}

// fencedObject is an object whose annotation "by" names its last writer.
type fencedObject struct {
	t          *testing.T
	cluster    *kube.Cluster
	name, text string
}

func (o fencedObject) by(writer string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	must(o.t, yaml.Unmarshal([]byte(o.text), u))
	u.SetName(o.name)
	u.SetNamespace("default")
	u.SetAnnotations(map[string]string{"by": writer})
	return u
}

func (o fencedObject) live() *unstructured.Unstructured {
	live, err := o.cluster.Fetch(o.t.Context(), object.RefOf(o.by("")))
	must(o.t, err)
	return live
}

func (o fencedObject) write(writer string, fence *target.Fence) error {
	return o.cluster.Apply(o.t.Context(), target.Write{Desired: o.by(writer), Fence: fence})
}

func (o fencedObject) lastWriter() string {
	if live := o.live(); live != nil {
		return object.Annotation(live, "by")
	}
	return "nobody"
}

// A transcript cannot put a write between another's last check and its arrival, so this test makes the writes itself.
func TestALateWriteUndoesNothingAfterATakeover(t *testing.T) {
	cluster := startCluster(t, nil)
	errTakenOver := errors.New("another writer has taken over")
	nothing := func(fencedObject) {}
	rewrite := func(o fencedObject) { must(o.t, o.write("successor", nil)) }
	remove := func(o fencedObject) {
		must(o.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			return cluster.Delete(o.t.Context(), target.Deletion{Live: o.live(), Propagation: "background"})
		}))
	}
	for kind, text := range map[string]string{
		"configmap": "{apiVersion: v1, kind: ConfigMap}",
		"service":   "{apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}",
		"irregular": strings.Replace(deploymentWithReference, "env: [", "env: [{name: A}, {name: A}, ", 1),
	} {
		for i, c := range []struct {
			existed   bool
			meanwhile func(fencedObject)
			takeover  error
			want      string
		}{
			{false, nothing, nil, "late"},
			{true, nothing, nil, "late"},
			{false, rewrite, nil, "late"},
			{true, rewrite, nil, "late"},
			{true, remove, nil, "late"},
			{false, rewrite, errTakenOver, "successor"},
			{true, rewrite, errTakenOver, "successor"},
			{true, remove, errTakenOver, "nobody"},
		} {
			o := fencedObject{t, cluster, fmt.Sprint(kind, "-", i), text}
			if c.existed {
				must(t, o.write("first", nil))
			}
			fence := &target.Fence{Live: o.live(), Confirm: func(context.Context) error { return c.takeover }}
			c.meanwhile(o)
			if err := o.write("late", fence); !errors.Is(err, c.takeover) || o.lastWriter() != c.want {
				t.Errorf("%s: the error is %v and the last writer %s; want %v and %s", o.name, err, o.lastWriter(), c.takeover, c.want)
			}
		}
	}
}

func TestAnObjectThatNeverRestsIsWritten(t *testing.T) {
	cluster := startCluster(t, nil)
	o := fencedObject{t, cluster, "busy", "{apiVersion: v1, kind: ConfigMap}"}
	must(t, o.write("first", nil))
	touches := 0
	touch := func(ctx context.Context) error {
		touches++
		patch := fmt.Appendf(nil, `{"data": {"touches": "%d"}}`, touches)
		_, err := cluster.Client().CoreV1().ConfigMaps("default").Patch(ctx, o.name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
	fence := &target.Fence{Live: o.live(), Confirm: touch}
	must(t, touch(t.Context()))
	must(t, o.write("second", fence))
	if got := o.lastWriter(); got != "second" {
		t.Errorf("the last writer is %s", got)
	}
}
