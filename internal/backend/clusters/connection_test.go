package clusters

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/reconciler/reconciler/internal/backend/kube"
	"github.com/reconciler/reconciler/internal/model/object"
)

type countingListener struct{ refreshes int }

func (*countingListener) Changed(kube.Change) {}
func (l *countingListener) Invalidate()       { l.refreshes++ }

func TestAnUpgradeOfTheManagementClusterIsNoticed(t *testing.T) {
	var minor atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/version" || minor.Load() == 0 {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"gitVersion": "v1.%d.0"}`, minor.Load())
	}))
	defer server.Close()
	cluster, err := kube.New(t.Context(), &rest.Config{Host: server.URL}, kube.Options{Scheme: runtime.NewScheme(), Concurrency: 1})
	if err != nil {
		t.Fatal(err)
	}
	listener := &countingListener{}
	c := &connection{pool: &Pool{}, cluster: cluster, version: "v1.33.0"}
	c.pool.Listen(listener)
	// At 0 the server fails, which must not make the cluster count as down.
	for _, step := range []struct {
		minor     int64
		want      string
		refreshes int
	}{{33, "v1.33.0", 0}, {0, "v1.33.0", 0}, {34, "v1.34.0", 1}} {
		minor.Store(step.minor)
		c.updateVersion(t.Context())
		if c.version != step.want || c.err != nil || listener.refreshes != step.refreshes {
			t.Errorf("at %d: the version is %s, with %v and %d refreshes", step.minor, c.version, c.err, listener.refreshes)
		}
	}
}

func (l *countingListener) ClusterChanged(object.Site) { l.refreshes++ }
