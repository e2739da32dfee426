// Package ui serves the web UI: files that `make ui` builds from web/, which use only the public API.
package ui

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reconciler/reconciler/internal/base/digest"
)

//go:embed index.html assets
var files embed.FS

// Serve serves the assets, and index.html for each path that the UI's own router handles.
func Serve(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/")
	if first, _, _ := strings.Cut(name, "/"); slices.Contains([]string{"", "applications", "commits", "pipelines", "graph", "approvals", "windows", "connections"}, first) {
		name = "index.html"
	}
	content, err := files.ReadFile(name)
	if err != nil || (r.Method != http.MethodGet && r.Method != http.MethodHead) {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", strconv.Quote(digest.Of(content).Short(16)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

const signInFailedPage = `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign-in failed</title><link rel="icon" href="/assets/icon.svg"><link rel="stylesheet" href="/assets/main.css">
<main><div class="gate"><h1>Sign-in failed</h1><p>{{.Reason}}</p>{{if .CanRetry}}<a class="button primary" href="/auth/login?next={{.Next}}">Try again</a>{{end}}</div></main>
`

// Failure is a sign-in that has failed.
type Failure struct {
	Reason string
	// CanRetry says that there is an identity provider to try again with. That leads to the path Next.
	CanRetry bool
	Next     string
}

// SignInFailed responds with an HTML page that gives the reason.
func SignInFailed(w http.ResponseWriter, failure Failure) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusUnauthorized)
	_ = template.Must(template.New("").Parse(signInFailedPage)).Execute(w, failure) // fails only if the browser has disconnected
}
