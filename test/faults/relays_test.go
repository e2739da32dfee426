package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func proxyTo(t *testing.T, address string) *httputil.ReverseProxy {
	to, err := url.Parse(address)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: to.Scheme, Host: to.Host})
	proxy.FlushInterval, proxy.ErrorHandler = -1, func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return proxy
}

type fault string

const (
	killBefore      fault = "a kill before the write"
	killAfter       fault = "a kill after the write"
	lostReply       fault = "a lost reply"
	lateWrite       fault = "a write that arrives late"
	serverError     fault = "500"
	tooManyRequests fault = "429"
)

// flakyAPI is the one whose discovery may be down.
const flakyAPI = "policy/v1"

// apiRelay stands between the controller and the API server. It shows each write to the judge, and makes trouble.
type apiRelay struct {
	url, namespace string
	proxy          *httputil.ReverseProxy
	judge          *judge
	kill           func()

	mu          sync.Mutex
	fault       fault
	skip, times int
	watches     context.Context
	endWatches  context.CancelFunc
	expired     int
	// late has the writes that are still on their way.
	late []*http.Request

	discoveryDown atomic.Bool
}

func newAPIRelay(t *testing.T, config *rest.Config, namespace string, j *judge) *apiRelay {
	a := &apiRelay{namespace: namespace, proxy: proxyTo(t, config.Host), judge: j}
	var err error
	a.proxy.Transport, err = rest.TransportFor(config)
	must(t, err)
	a.watches, a.endWatches = context.WithCancel(t.Context())
	a.url = serve(t, a)
	return a
}

// arm lets some requests pass, and then strikes some.
func (a *apiRelay) arm(f fault, skip, times int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fault, a.skip, a.times = f, skip, times
}

// expireWatches ends all, and tells the next few that their version is too old.
func (a *apiRelay) expireWatches() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.judge.story.note("the watches expire")
	a.endWatches()
	a.watches, a.endWatches = context.WithCancel(context.Background())
	a.expired = 4
}

func (a *apiRelay) next(writes bool) fault {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.times == 0 || (!writes && a.fault != serverError && a.fault != tooManyRequests) {
		return ""
	}
	a.skip--
	if a.skip >= 0 {
		return ""
	}
	a.times--
	return a.fault
}

func (a *apiRelay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("watch") == "true" {
		a.watch(w, r)
		return
	}
	if a.refuses(w, r) {
		return
	}
	writes := r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !strings.HasSuffix(r.URL.Path, "reviews")
	f := a.next(writes)
	if f != "" {
		a.judge.story.note("%s: %s %s", f, r.Method, r.URL.Path)
	}
	switch f {
	case killBefore:
		a.kill()
	case serverError:
		w.WriteHeader(http.StatusInternalServerError)
	case tooManyRequests:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	case killAfter, lostReply:
		a.forward(httptest.NewRecorder(), r, writes)
		if f == killAfter {
			a.kill()
		}
		panic(http.ErrAbortHandler)
	case lateWrite:
		a.delay(r)
		panic(http.ErrAbortHandler)
	default:
		a.forward(w, r, writes)
	}
}

// delay keeps an update back, like one that a paused process was just about to send. Any other write is lost.
func (a *apiRelay) delay(r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPatch || !strings.Contains(r.URL.Path, "/namespaces/"+a.namespace+"/") || a.get(r.URL.Path).Code != http.StatusOK {
		return
	}
	late := r.Clone(context.Background())
	late.Body = io.NopCloser(bytes.NewReader(body))
	a.mu.Lock()
	defer a.mu.Unlock()
	a.late = append(a.late, late)
}

// deliver sends the writes that delay has kept back.
func (a *apiRelay) deliver() {
	a.mu.Lock()
	late := a.late
	a.late = nil
	a.mu.Unlock()
	for _, r := range late {
		a.judge.story.note("now it arrives: %s %s", r.Method, r.URL.Path)
		a.forward(httptest.NewRecorder(), r, true)
	}
}

func (a *apiRelay) get(path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	a.proxy.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	return answer
}

// refuses plays an admission webhook, and an aggregated API that is down.
func (a *apiRelay) refuses(w http.ResponseWriter, r *http.Request) bool {
	switch down := a.discoveryDown.Load(); {
	case down && (r.URL.Path == "/apis" || r.URL.Path == "/api"):
		r.Header.Set("Accept", "application/json") // so that each group is asked
		return false
	case down && r.URL.Path == "/apis/"+flakyAPI:
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	case r.Method == http.MethodGet || !strings.Contains(r.URL.Path, "/namespaces/"+a.namespace+"/"):
		return false
	}
	name := path.Base(r.URL.Path)
	if r.Method == http.MethodPost {
		var sent struct{ Metadata struct{ Name string } }
		body, _ := io.ReadAll(r.Body) // what is cut short is the server's to refuse
		_ = json.Unmarshal(body, &sent)
		name, r.Body = sent.Metadata.Name, io.NopCloser(bytes.NewReader(body))
	}
	if !a.judge.denies(name) {
		return false
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 400, "message": "admission webhook \"policy\" denied the request"}`)
	return true
}

func (a *apiRelay) forward(w http.ResponseWriter, r *http.Request, writes bool) {
	if !writes || !strings.Contains(r.URL.Path, "/namespaces/"+a.namespace+"/") {
		a.proxy.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	// The judge goes by the object as it was, and only by a deletion that took place.
	before, answer := a.get(r.URL.Path), httptest.NewRecorder()
	request := r.WithContext(context.Background())
	request.Body = io.NopCloser(bytes.NewReader(body))
	a.proxy.ServeHTTP(answer, request)
	name, succeeded := path.Base(r.URL.Path), answer.Code < http.StatusMultipleChoices
	if r.Method != http.MethodDelete {
		a.judge.written(name, body)
	}
	switch {
	case succeeded && r.Method == http.MethodDelete:
		a.judge.deleted(name, strings.Contains(before.Body.String(), `"another"`))
	case succeeded && r.Method != http.MethodPost:
		a.judge.replaced(name, before.Body.Bytes(), body)
	}
	w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // the controller may have been killed
}

func (a *apiRelay) watch(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	watches, expired := a.watches, a.expired > 0
	a.expired--
	a.mu.Unlock()
	if expired {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`+"\n")
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(watches, cancel)()
	a.proxy.ServeHTTP(w, r.WithContext(ctx))
}

type gitState string

const (
	gitUp             gitState = "up"
	gitDown           gitState = "down"
	gitCutsOff        gitState = "cuts each fetch off"
	gitLosesPushReply gitState = "takes each push, and loses the reply"
)

// gitRelay stands between the controller and a real git server.
type gitRelay struct {
	url   string
	state atomic.Value
}

func newGitRelay(t *testing.T, repo *gitserver.Repo) *gitRelay {
	g, server := &gitRelay{}, repo.ServeHTTP("")
	proxy := proxyTo(t, server.URL)
	g.url = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch state := g.state.Load(); {
		case state == gitDown:
			w.WriteHeader(http.StatusServiceUnavailable)
		case state == gitLosesPushReply && strings.HasSuffix(r.URL.Path, "/git-receive-pack"):
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		case state == gitCutsOff && r.Method == http.MethodPost:
			whole := httptest.NewRecorder()
			proxy.ServeHTTP(whole, r)
			w.Header().Set("Content-Type", whole.Header().Get("Content-Type"))
			_, _ = w.Write(whole.Body.Next(whole.Body.Len() * 2 / 3)) // the controller may have been killed
		default:
			proxy.ServeHTTP(w, r)
		}
	})) + "/" + path.Base(server.URL)
	return g
}

func (g *gitRelay) set(state gitState) gitState {
	g.state.Store(state)
	return state
}
