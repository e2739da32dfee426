package appset

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
)

type item = map[string]any

// fakeProvider imitates the REST APIs of GitHub and GitLab: a bearer token,
// pagination in a Link header, and a rate limit. Each page holds two items.
type fakeProvider struct {
	*httptest.Server
	answers  map[string]any
	requests atomic.Int64
	// refuse may send an error response instead of a page.
	refuse func(w http.ResponseWriter, page int) bool
}

func serve(t *testing.T, answers map[string]any) *fakeProvider {
	s := &fakeProvider{answers: answers, refuse: func(http.ResponseWriter, int) bool { return false }}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *fakeProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	response, known := s.answers[r.URL.EscapedPath()]
	switch items, isList := response.([]item); {
	case r.Header.Get("Authorization") != "Bearer token":
		w.WriteHeader(http.StatusUnauthorized)
	case s.refuse(w, page):
	case !known:
		w.WriteHeader(http.StatusNotFound)
	case isList:
		query.Set("page", fmt.Sprint(page+1))
		if 2*page < len(items) {
			w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next", <%[1]s?page=9>; rel="last"`, s.URL, r.URL.Path, query.Encode()))
		}
		_ = json.NewEncoder(w).Encode(items[2*page-2 : min(2*page, len(items))])
	default:
		_ = json.NewEncoder(w).Encode(response)
	}
}

// expand returns the template's output for each row of a generator, and any errors.
func (s *fakeProvider) expand(t *testing.T, e *Expander, generator, template string) (rows []string, problems string) {
	t.Helper()
	spec := api.SetSpec{Template: item{"metadata": item{"name": "a"}, "text": template}}
	if err := yaml.Unmarshal([]byte("["+strings.ReplaceAll(generator, "URL", s.URL)+"]"), &spec.Generators); err != nil {
		t.Fatal(err)
	}
	world := Environment{Value: func(_, _, key string) (string, error) {
		return map[string]string{"key": "token", "token": "$key", "baseUrl": s.URL, "requestTimeout": "5"}[key], nil
	}}
	world.Observe = func(string, string, func(context.Context, background.Policy) string) {}
	world.Token = func(name, key string) (string, error) { return world.Value("Secret", name, key) }
	e.Begin()
	result := e.Expand(t.Context(), object.New(item{}, object.Position{}), spec, world)
	for _, app := range result.Applications {
		rows = append(rows, fmt.Sprint(app.Unpack().Object["text"]))
	}
	if result.Complete == result.Findings.Failed() {
		t.Errorf("complete is %t with the findings %v", result.Complete, result.Findings)
	}
	return rows, result.Findings.Summary()
}

const (
	sha     = "0123456789abcdef"
	signIn  = `api: "URL", tokenRef: {secretName: s, key: key}`
	gitHub  = `{pullRequest: {github: {` + signIn + `, owner: shop, repo: web}}}`
	pullsAt = "/api/v3/repos/shop/web/pulls"
)

func pulls(n int) (all []item) {
	for i := 1; i <= n; i++ {
		all = append(all, item{
			"number": i, "title": "Change", "user": item{"login": "kim"}, "labels": []item{{"name": fmt.Sprint("mod-", i%2)}},
			"head": item{"ref": fmt.Sprint("feature/A_", i), "sha": sha}, "base": item{"ref": "main"},
		})
	}
	return all
}

func TestGeneratorsReadEveryPage(t *testing.T) {
	request := func(iid int, source string) item {
		return item{"iid": iid, "sha": sha, "source_branch": source, "target_branch": "main", "author": item{"username": "kim"}, "labels": []string{"preview"}}
	}
	project := func(name string, topics ...string) item {
		return item{"id": 7, "path_with_namespace": "shop/eu/" + name, "default_branch": "main", "topics": topics, "ssh_url_to_repo": "git@lab:" + name}
	}
	repository := func(name string) item {
		return item{"id": 7, "full_name": "shop/" + name, "default_branch": "main", "clone_url": "https://hub/" + name}
	}
	s := serve(t, map[string]any{
		pullsAt: pulls(5),
		"/api/v4/projects/shop%2Fweb/merge_requests": []item{request(1, "a"), request(2, "renovate/b"), request(3, "c")},

		"/api/v3/orgs/shop/repos":                    []item{repository("empty"), repository("docs"), repository("web")},
		"/api/v3/repos/shop/docs/branches/main":      item{"name": "main", "commit": item{"sha": sha}},
		"/api/v3/repos/shop/web/branches/main":       item{"name": "main", "commit": item{"sha": sha}},
		"/api/v3/repos/shop/web/contents/deploy/app": item{},

		"/api/v4/groups/shop/projects":                         []item{project("docs"), project("old", "deploy"), project("web", "deploy")},
		"/api/v4/projects/shop%2Feu%2Fweb/repository/branches": []item{{"name": "main", "commit": item{"id": sha}}, {"name": "x", "commit": item{"id": sha}}, {"name": "Release/1", "commit": item{"id": sha}}},
		"/api/v4/projects/shop%2Feu%2Fweb/repository/tree":     []item{{"path": "a"}, {"path": "b"}, {"path": "deploy"}},

		"/api/v1/getparams.execute": item{"output": item{"parameters": []item{{"tenant": "a"}, {"tenant": "b"}}}},
	})
	for _, c := range []struct {
		generator, template string
		want                []string
	}{
		{
			`{pullRequest: {github: {` + signIn + `, owner: shop, repo: web, labels: [mod-1]}, values: {of: "{{author}}"}}}`,
			"{{number}} {{branch_slug}} {{head_short_sha}} {{head_short_sha_7}} {{target_branch}} {{values.of}}",
			[]string{"1 feature-a-1 01234567 0123456 main kim", "3 feature-a-3 01234567 0123456 main kim", "5 feature-a-5 01234567 0123456 main kim"},
		},
		{
			`{pullRequest: {gitlab: {` + signIn + `, project: shop/web, labels: [preview]}, filters: [{branchMatch: ^a}, {branchMatch: ^c, targetBranchMatch: main}]}}`,
			"{{number}} {{branch}} {{author}}", []string{"1 a kim", "3 c kim"},
		},
		{
			`{scmProvider: {github: {` + signIn + `, organization: shop}, cloneProtocol: https, filters: [{pathsExist: [deploy/app], pathsDoNotExist: [skip]}]}}`,
			"{{organization}} {{repository}} {{repository_id}} {{url}} {{short_sha}}", []string{"shop web 7 https://hub/web 01234567"},
		},
		{
			`{scmProvider: {gitlab: {` + signIn + `, group: shop, allBranches: true}, filters: [{repositoryMatch: ^w, labelMatch: deploy, branchMatch: "..", pathsExist: [deploy]}]}}`,
			"{{organization}} {{url}} {{branchNormalized}} {{labels}}", []string{"shop/eu git@lab:web main deploy", "shop/eu git@lab:web release-1 deploy"},
		},
		{
			`{plugin: {configMapRef: {name: tenants}, input: {parameters: {region: eu}}}}`,
			"{{tenant}} {{generator.input.parameters.region}}", []string{"a eu", "b eu"},
		},
	} {
		if got, problems := s.expand(t, NewExpander(nil, background.NewScheduler(1, nil), nil), c.generator, c.template); !slices.Equal(got, c.want) || problems != "" {
			t.Errorf("%s gives %q and %s, want %q", c.generator, got, problems, c.want)
		}
	}
}

func TestAListingIsWholeOrAnError(t *testing.T) {
	reset := fmt.Sprint(time.Now().Add(time.Hour).Unix())
	for _, c := range []struct {
		name, body, want string
		status           int
		header           http.Header
		waits            bool
	}{
		{name: "a server error", status: http.StatusBadGateway, want: "502 Bad Gateway"},
		{name: "a cut-off page", status: http.StatusOK, body: `[{"number": 3}, {"numb`, want: "not that of GitHub's API"},
		{name: "a sign-in page", status: http.StatusOK, body: "<html>", want: "not that of GitHub's API"},
		{name: "a list that has shrunk", status: http.StatusOK, body: "[]", header: http.Header{"X-Total": {"3"}}, want: "has 3 items, but its pages gave 2"},
		{name: "a lost permission", status: http.StatusNotFound, want: "404 Not Found"},
		{name: "GitHub's rate limit", status: http.StatusForbidden, header: http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {reset}}, want: "rate limit", waits: true},
		{name: "GitHub's secondary limit", status: http.StatusForbidden, header: http.Header{"Retry-After": {"3600"}}, want: "rate limit", waits: true},
		{name: "that limit with no header", status: http.StatusForbidden, body: `{"message": "You have exceeded a secondary rate limit."}`, want: "rate limit", waits: true},
		{name: "GitLab's rate limit", status: http.StatusTooManyRequests, header: http.Header{"Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {reset}}, want: "rate limit", waits: true},
	} {
		s, e := serve(t, map[string]any{pullsAt: pulls(5)}), NewExpander(nil, background.NewScheduler(1, nil), nil)
		s.refuse = func(w http.ResponseWriter, page int) bool {
			if page == 2 {
				maps.Copy(w.Header(), c.header)
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}
			return page == 2
		}
		if rows, problems := s.expand(t, e, gitHub, ""); len(rows) > 0 || !strings.Contains(problems, c.want) {
			t.Errorf("%s gives %d rows, and %q", c.name, len(rows), problems)
		}
		before := s.requests.Load()
		s.expand(t, e, gitHub, "")
		if (s.requests.Load() == before) != c.waits {
			t.Errorf("after %s, the next load made %d requests", c.name, s.requests.Load()-before)
		}
	}
}

func TestAListingIsReusedUntilItIsRecalled(t *testing.T) {
	s, e := serve(t, map[string]any{pullsAt: pulls(1)}), NewExpander(nil, background.NewScheduler(1, nil), nil)
	s.expand(t, e, gitHub, "")
	s.answers[pullsAt] = pulls(2)
	if rows, _ := s.expand(t, e, gitHub, ""); len(rows) != 1 {
		t.Errorf("before its time, there are %d rows", len(rows))
	}
	e.Refresh()
	if rows, _ := s.expand(t, e, gitHub, ""); len(rows) != 2 {
		t.Errorf("after a webhook, there are %d rows", len(rows))
	}
}

func TestAPluginMustAnswerWithAList(t *testing.T) {
	s := serve(t, map[string]any{"/api/v1/getparams.execute": item{"error": "no database"}})
	if _, problems := s.expand(t, NewExpander(nil, background.NewScheduler(1, nil), nil), `{plugin: {configMapRef: {name: tenants}}}`, ""); !strings.Contains(problems, "has no list") {
		t.Errorf("the errors are %q", problems)
	}
}

func TestAListingThatIsCutShortGoesOnWhereItStopped(t *testing.T) {
	const count = 40
	answers := map[string]any{}
	var repositories []item
	for i := range count {
		name := fmt.Sprint("shop/r", i)
		repositories = append(repositories, item{"full_name": name, "default_branch": "main"})
		answers["/api/v3/repos/"+name+"/branches/main"] = item{"name": "main", "commit": item{"sha": sha}}
		if i%2 == 0 {
			answers["/api/v3/repos/"+name+"/contents/k8s"] = item{}
		}
	}
	answers["/api/v3/orgs/shop/repos"] = repositories
	s, e := serve(t, answers), NewExpander(nil, background.NewScheduler(1, nil), nil)
	// A whole listing needs 120 requests: 20 pages twice, and two requests for each repository.
	var left atomic.Int64
	s.refuse = func(w http.ResponseWriter, _ int) bool {
		if left.Add(-1) >= 0 {
			return false
		}
		w.WriteHeader(http.StatusBadGateway)
		return true
	}
	var rows []string
	for attempt := 0; attempt < 4 && len(rows) == 0; attempt++ {
		left.Store(70)
		rows, _ = s.expand(t, e, `{scmProvider: {github: {`+signIn+`, organization: shop}, filters: [{pathsExist: [k8s]}]}}`, "{{repository}}")
	}
	if len(rows) != count/2 {
		t.Errorf("with 70 requests an attempt, there are %d rows", len(rows))
	}
}

func TestALaterListingIsConditional(t *testing.T) {
	var full atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") == `"1"` {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		full.Add(1)
		w.Header().Set("Etag", `"1"`)
		_ = json.NewEncoder(w).Encode(pulls(2))
	}))
	defer server.Close()
	s, e := &fakeProvider{Server: server}, NewExpander(nil, background.NewScheduler(1, nil), nil)
	for range 3 {
		if rows, problems := s.expand(t, e, gitHub, ""); len(rows) != 2 || full.Load() != 1 {
			t.Fatalf("there are %d rows after %d full responses, and the errors %q", len(rows), full.Load(), problems)
		}
		e.Refresh()
	}
}

func TestAPreviewSendsTheProcesssTokenOnlyToTheProvider(t *testing.T) {
	for _, c := range []struct {
		api      string
		unmerged bool
		want     string
	}{{"", true, "token"}, {"https://git.example", false, "token"}, {"https://git.example", true, ""}} {
		world := Environment{Unmerged: c.unmerged, Getenv: func(name string) string { return map[string]string{"GITHUB_TOKEN": "token"}[name] }}
		a, err := remoteGenerators{env: &world}.account(item{"github": item{"api": c.api}})
		if a.access.BearerToken != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v gives the token %q and %v", c, a.access.BearerToken, err)
		}
	}
}
