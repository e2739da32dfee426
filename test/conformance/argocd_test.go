//go:build linux

package conformance

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/reconciler/reconciler/test/testenv/argocd"
)

const argoAPI = "http://" + argocd.Address + "/api/v1"

// argoCD runs the real Argo CD against a cluster.
type argoCD struct {
	*argocd.Instance
	cluster *cluster
}

func startArgoCD(t *testing.T, c *cluster) *argoCD {
	env := append(providerVariables(), "ARGOCD_SYNC_WAVE_DELAY=0", "ARGOCD_LOG_LEVEL=warn", "GOGC=400")
	a := &argoCD{Instance: argocd.New(t, c.kubeconfig, env...), cluster: c}
	c.kubectl(t, readFile(t, "testdata/argocd.yaml"), "create", "-f", "-")
	plugin, err := filepath.Abs("testdata/plugin")
	must(t, err)
	a.StartComponent(t, "argocd-cmp-server", "--config-dir-path", plugin)
	a.StartServers(t)
	eventually(t, "Argo CD's API", func() error { return a.call(http.MethodGet, "/projects/default", nil, nil) })
	return a
}

// refusal is an error that Argo CD's API answered with, as opposed to a failure to reach it.
type refusal struct{ message string }

func (r refusal) Error() string { return r.message }

// apiVersionFlags matches the long list of flags that Argo CD quotes when Helm or kustomize fails.
var apiVersionFlags = regexp.MustCompile(` --(helm-)?api-versions [\w./-]+`)

func isRefusal(err error) bool {
	_, is := errors.AsType[refusal](err)
	return is
}

func (a *argoCD) call(method, path string, body, into any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	if body == nil {
		encoded = nil
	}
	request, err := http.NewRequest(method, argoAPI+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return refusal{apiVersionFlags.ReplaceAllString(string(answer), "")}
	case into == nil:
		return nil
	}
	return json.Unmarshal(answer, into)
}

// createApplication adds an Application for as long as the test runs. Argo CD checks it against its project, but does not read its source.
// It takes the project from a cache, which may not have a new one yet.
func (a *argoCD) createApplication(t *testing.T, app object) (err error) {
	eventually(t, "the project", func() error {
		err = a.call(http.MethodPost, "/applications?validate=false", app, nil)
		if strings.Contains(fmt.Sprint(err), "or the project does not exist") {
			return err
		}
		return nil
	})
	t.Cleanup(func() { _ = a.call(http.MethodDelete, "/applications/"+nameOf(app)+"?cascade=false", nil, nil) }) // it may not exist
	return err
}

func (a *argoCD) createProject(t *testing.T, project object) {
	must(t, a.call(http.MethodPost, "/projects", object{"project": project}, nil))
}

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
