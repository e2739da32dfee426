// Package health assesses the health of live objects of any kind.
package health

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/gitops-engine/pkg/sync/hook"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconciler/reconciler/internal/base/glob"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
	"github.com/reconciler/reconciler/internal/policy/argoscripts"
	"github.com/reconciler/reconciler/internal/policy/lua"
	definitions "github.com/reconciler/reconciler/schema"
)

const ignoreAnnotation = "argocd.argoproj.io/ignore-healthcheck"

// Check is a health script for the kinds that match a pattern.
type Check struct {
	pattern string
	kinds   *regexp.Regexp
	script  *lua.Script
}

// NewCheck compiles pattern, a glob of "group/Kind", or of "Kind" for the core group.
func NewCheck(pattern string, script *lua.Script) (Check, error) {
	kinds, ok := glob.Compile(pattern)
	if !ok {
		return Check{}, fmt.Errorf("%q is not a valid glob", pattern)
	}
	return Check{pattern: pattern, kinds: kinds, script: script}, nil
}

// Checker assesses the health of objects. It is safe for concurrent use.
type Checker struct {
	// checks holds the users' scripts, the most specific first.
	checks []Check
	// vendors holds the scripts that ship in our package schema, and argo holds those that ship with Argo CD.
	vendors []Check
	argo    *argoscripts.Scripts
}

func vendorChecks() (checks []Check) {
	names, _ := fs.Glob(definitions.Health(), "*/*.lua") // errors are ignored: a test runs every embedded script
	for _, name := range names {
		text, _ := fs.ReadFile(definitions.Health(), name)
		script, _ := lua.Compile(string(text), lua.Basic)
		check, _ := NewCheck(strings.TrimSuffix(name, ".lua"), script)
		checks = append(checks, check)
	}
	return checks
}

// NewChecker returns a Checker that tries the given checks before the built-in checks.
func NewChecker(checks []Check) Checker {
	literal := func(c Check) int { return len(c.pattern) - strings.Count(c.pattern, "*") }
	bySpecificity := func(a, b Check) int {
		return cmp.Or(cmp.Compare(literal(b), literal(a)), cmp.Compare(a.pattern, b.pattern))
	}
	return Checker{checks: slices.SortedFunc(slices.Values(checks), bySpecificity), vendors: vendorChecks(), argo: &argoscripts.Scripts{}}
}

// Health assesses an object. live is nil if the object is missing. An object that no check covers is healthy.
func (j Checker) Health(key object.Key, live *unstructured.Unstructured) target.Health {
	h := j.assess(key.GroupKind(), live)
	if h != healthy() {
		h.Object = key.String()
	}
	h.Midway = h.Status == target.Suspended && !declaresPause(live)
	return h
}

// Scripted reports whether the user has configured a health script for a kind.
func (j Checker) Scripted(kind schema.GroupKind) bool {
	_, found := checkFor(j.checks, kind)
	return found
}

// declaresPause reports whether an object's spec or annotations ask for it to be paused.
// It is false for an object that has paused by itself, such as a canary that waits for promotion.
func declaresPause(live *unstructured.Unstructured) bool {
	for _, field := range []string{"suspend", "suspended", "pause", "paused"} {
		if set, _, _ := unstructured.NestedBool(live.Object, "spec", field); set {
			return true
		}
	}
	for name, value := range live.GetAnnotations() {
		if strings.Contains(strings.ToLower(name), "pause") && value != "false" {
			return true
		}
	}
	return false
}

func (j Checker) assess(kind schema.GroupKind, live *unstructured.Unstructured) target.Health {
	switch {
	case live == nil:
		return target.Health{Status: target.Missing}
	case object.Annotation(live, ignoreAnnotation) == "true":
		return healthy()
	case live.GetDeletionTimestamp() != nil && !hook.HasHookFinalizer(live): // a deleted hook stays until its result is read, so assess it normally
		return progressing("Pending deletion")
	}
	for _, checks := range [][]Check{j.checks, j.vendors} {
		if check, found := checkFor(checks, kind); found {
			if h, decided := check.run(live); decided {
				return h
			}
		}
	}
	if isInstalling(live) {
		return progressing("the API server is installing it")
	}
	if h, decided := j.runArgoScript(kind, live); decided {
		return h
	}
	if h, decided := builtin(kind, live); decided {
		return h
	}
	if isCustom(kind) {
		return custom(live, time.Now())
	}
	return healthy()
}

func (j Checker) runArgoScript(kind schema.GroupKind, live *unstructured.Unstructured) (h target.Health, decided bool) {
	script, err := j.argo.Health(kind)
	if err != nil {
		return target.Health{Status: target.Unknown, Message: "Argo CD's health script: " + err.Error()}, true
	}
	if script == nil {
		return h, false
	}
	return Check{pattern: kind.String(), script: script}.run(live)
}

func checkFor(checks []Check, kind schema.GroupKind) (Check, bool) {
	name := strings.TrimPrefix(kind.Group+"/"+kind.Kind, "/")
	i := slices.IndexFunc(checks, func(c Check) bool { return c.pattern == name })
	if i < 0 {
		i = slices.IndexFunc(checks, func(c Check) bool { return c.kinds.MatchString(name) })
	}
	if i < 0 {
		return Check{}, false
	}
	return checks[i], true
}

// run runs the script. If the script returns nil or an empty table, decided is false and the next check applies.
func (c Check) run(live *unstructured.Unstructured) (h target.Health, decided bool) {
	unknown := func(format string, args ...any) target.Health {
		return target.Health{Status: target.Unknown, Message: "the health script for " + c.pattern + " " + fmt.Sprintf(format, args...)}
	}
	result, err := c.script.Run(context.Background(), live, nil)
	if err != nil {
		return unknown("failed: %v", err), true
	}
	if items, isList := result.([]any); result == nil || (isList && len(items) == 0) {
		return target.Health{}, false
	}
	fields, _ := result.(map[string]any)
	status, _ := fields["status"].(string)
	message, isText := fields["message"].(string)
	statuses := []target.HealthStatus{target.Healthy, target.Suspended, target.Progressing, target.Missing, target.Degraded, target.Unknown}
	switch {
	case !slices.Contains(statuses, target.HealthStatus(status)):
		return unknown("must return a table whose status is one of %v", statuses), true
	case !isText && fields["message"] != nil:
		return unknown("returned a message that is no string"), true
	}
	return target.Health{Status: target.HealthStatus(status), Message: lua.Shorten(message)}, true
}
