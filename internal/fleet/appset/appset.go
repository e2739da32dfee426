// Package appset turns an ApplicationSet into Applications.
package appset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/reconciler/reconciler/internal/base/asynccache"
	"github.com/reconciler/reconciler/internal/base/background"
	"github.com/reconciler/reconciler/internal/base/isolate"
	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/destination"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/render/manifest"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/internal/source/credentials"
	"github.com/reconciler/reconciler/internal/source/scm"
)

const maxApplications = 20_000

// maxRows limits the parameter sets ("rows") that all generators of one ApplicationSet may produce, before selectors and merges.
const maxRows = 200_000

// Options holds the settings of argocd-cmd-params-cm that change what generators give. The zero value is Argo CD's default.
type Options struct {
	// NewGlobbing makes * stop at a slash in the patterns of a git files generator.
	NewGlobbing bool
	// HiddenDirectories lets a git directories generator see folders whose names start with a dot.
	HiddenDirectories bool
	// NoProviders turns off the pullRequest and scmProvider generators. AllowedProviders, if not empty, lists the values that their api may have.
	NoProviders      bool
	AllowedProviders []string
}

// Environment is everything that a set's generators may read.
type Environment struct {
	// Open returns a view of a repository, and the folder in it that a git generator's paths are relative to.
	Open     func(ctx context.Context, url, revision string) (*source.View, string, error)
	Clusters *destination.Directory
	// Value returns a key of a Secret or ConfigMap in the Argo CD namespace.
	Value func(kind, name, key string) (string, error)
	// Token is like Value, for a Secret that is sent to a Git provider.
	Token func(name, key string) (string, error)
	// Getenv reads a variable of the process, such as GITHUB_TOKEN.
	Getenv  func(name string) string
	Options Options
	// Unmerged says that the set may come from an unreviewed pull request, so tokens from Getenv must not go to any server that it names.
	Unmerged    bool
	Credentials credentials.Set
	// Offline skips the generators that need a server or a cluster.
	Offline bool
	// Policy says how long to wait for templates and servers.
	Policy background.Policy
	// Observe is told of each input that can change without a commit, such as a server's response or the time.
	// ask reads the input again, with the policy of a later load.
	Observe func(key, answer string, ask func(context.Context, background.Policy) string)
}

// Expander expands ApplicationSets. It caches server responses and template results between loads.
type Expander struct {
	responses   *asynccache.Cache[listing]
	limits      scm.Limits
	progress    memo.Map[string, *scm.Responses]
	workers     *isolate.Pool
	evaluations *background.Memo[templateKey, evaluation]
}

// NewExpander returns an expander. If changed is not nil, the expander does not wait for
// a slow server, and calls changed when a response has arrived or expired.
func NewExpander(changed func(), scheduler *background.Scheduler, workers *isolate.Pool) *Expander {
	return &Expander{responses: asynccache.New[listing](changed), workers: workers, evaluations: background.NewMemo[templateKey, evaluation](scheduler)}
}

// Begin starts a load, and expires the server responses that are due for a refresh.
func (e *Expander) Begin() { e.responses.Sweep() }

// Sweep ends a load, and cancels the template evaluations that the load did not use.
func (e *Expander) Sweep() {
	e.evaluations.Sweep()
	e.progress.Sweep(nil)
}

// Refresh expires all cached server responses, and reports whether there were any.
func (e *Expander) Refresh() bool { return e.responses.ExpireAll() }

// Result is what a set generates.
type Result struct {
	Applications []Application
	Findings     finding.List
	// Complete says that every generator succeeded, so an application that is not listed is really no longer generated.
	Complete bool
	// Outdated says that the list rests on old server responses, and may lack new applications. An unlisted one must not be removed.
	Outdated bool
	// Pending says that a template or a server request is still running in the background. Ignore the other fields then.
	Pending bool
	// Searches lists where the git generators have looked.
	Searches []Search
}

// Search is a folder in which a git generator has looked.
type Search struct {
	View *source.View
	Dir  string
}

// Application is a generated Application object. If Findings has an error, the template failed and only the name is reliable.
type Application struct {
	object.Packed
	Findings finding.List
	// Files names the files from which a git generator produced the application.
	Files []string
}

type expansion struct {
	expander *Expander
	env      Environment
	set      object.Object
	spec     api.SetSpec
	result   Result
	// files maps each file that a git generator read, by the path that templates see, to its path in the repository.
	files map[string]string
	// rows and outputBytes are running totals, checked against maxRows and maxOutputBytes. stopped says to skip the remaining generators.
	rows, outputBytes int
	stopped           bool
}

// Expand generates the applications of a set that has passed validation.
func (e *Expander) Expand(ctx context.Context, set object.Object, spec api.SetSpec, world Environment) Result {
	x := &expansion{expander: e, env: world, set: set, spec: spec, result: Result{Complete: true}, files: map[string]string{}}
	for i, declared := range spec.Generators {
		g := generator{declared: declared, at: object.At("spec", "generators").Item(i, nil)}
		template := withDefaults(g.template(), spec.Template)
		rows := x.generate(ctx, g)
		if x.tooMany(g.at, len(rows)+len(x.result.Applications)) {
			break
		}
		name, _ := object.At("metadata", "name").Get(template)
		for i, filled := range x.fill(ctx, object.At("spec", "template"), rows, template, spec.TemplatePatch, name) {
			x.instantiate(rows[i], filled[0], filled[1], filled[2])
		}
	}
	x.result.Findings = x.result.Findings.Sorted()
	return x.result
}

func (x *expansion) tooMany(at object.Path, n int) bool {
	if n > maxApplications {
		x.fail(at, "gives more than the limit of %d applications", maxApplications)
	}
	return n > maxApplications
}

// report records a finding, and marks the result as incomplete.
func (x *expansion) report(f finding.Finding) {
	x.result.Findings = append(x.result.Findings, f)
	x.result.Complete = false
}

func (x *expansion) fail(at object.Path, format string, args ...any) {
	err := fmt.Errorf(format, args...)
	x.result.Pending = x.result.Pending || env.IsPending(err)
	x.report(finding.In(x.set, at, "%v", err))
}

// stop fails the set, and skips its remaining work.
func (x *expansion) stop(at object.Path, format string, args ...any) {
	x.stopped = true
	x.fail(at, format, args...)
}

// warn records a warning. The result stays complete.
func (x *expansion) warn(at object.Path, message, fix string) {
	if f := finding.In(x.set, at, "%s", message).WithFix("%s", fix).As(finding.Warning); !slices.Contains(x.result.Findings, f) {
		x.result.Findings = append(x.result.Findings, f)
	}
}

func (x *expansion) notEvaluated(at object.Path, why string) {
	x.report(finding.In(x.set, at, "not evaluated: %s", why).WithFix("name a cluster with --context").As(finding.Warning))
}

// instantiate adds the Application for one row of parameters. If the template fails but still gives a name, only that application fails.
// Without a name, the whole set is marked as incomplete.
func (x *expansion) instantiate(row parameters, template, patch, name TemplateResult) {
	at := object.At("spec", "template")
	content, findings := x.contentOf(template, patch)
	if findings != nil {
		if name.Error != nil || name.value() == nil {
			x.report(findings[0])
			return
		}
		content = map[string]any{"metadata": map[string]any{"name": name.value()}}
	}
	o := object.New(content, object.Within(x.set.Origin, at))
	o.SetAPIVersion(api.ArgoVersion)
	o.SetKind("Application")
	o.SetNamespace(x.set.GetNamespace())
	// An invalid name, such as one with an unresolved {{parameter}}, does not say which application was meant.
	// So mark the set as incomplete.
	if problems := validation.IsDNS1123Subdomain(o.GetName()); len(problems) > 0 {
		fix := "use lower-case letters, digits, '-' and '.', and check the parameters' names"
		if !x.spec.GoTemplate && strings.Contains(strings.ReplaceAll(o.GetName(), " ", ""), "{{.") {
			fix = "set goTemplate: true, or drop the dot before each parameter"
		}
		given := strconv.Quote(o.GetName())
		if object.HoldsSecrets(x.set.Unstructured) {
			given = object.Masked
		}
		x.report(finding.In(x.set, append(slices.Clip(at), object.At("metadata", "name")...), "gives %s, which is no valid name", given).WithFix("%s", fix))
		return
	}
	x.result.Applications = append(x.result.Applications, Application{object.Pack(o), findings, x.filesOf(row)})
}

func (x *expansion) contentOf(template, patch TemplateResult) (map[string]any, finding.List) {
	if failure := template.Error; failure != nil {
		return nil, finding.List{finding.In(x.set, slices.Concat(object.At("spec", "template"), failure.At), "%s", x.redact(failure.Message))}
	}
	content, _ := template.value().(map[string]any)
	content = x.withFinalizer(content)
	if x.spec.TemplatePatch == "" {
		return content, nil
	}
	content, err := applyPatch(content, patch)
	if err != nil {
		return nil, finding.List{finding.In(x.set, object.At("spec", "templatePatch"), "%s", x.redact(err.Error()))}
	}
	return content, nil
}

// withFinalizer returns the Application with the finalizer that deletes its objects when it is removed.
// It adds nothing if the set has preserveResourcesOnDeletion, or if the template sets finalizers itself.
func (x *expansion) withFinalizer(content map[string]any) map[string]any {
	at := object.At("metadata", "finalizers")
	switch declared, _ := at.Get(content); {
	case x.spec.SyncPolicy.PreserveResourcesOnDeletion:
	case declared == nil:
		return overlay(content, map[string]any{"metadata": map[string]any{"finalizers": []any{api.ResourcesFinalizer}}})
	case isEmpty(declared):
		x.warn(slices.Concat(object.At("spec", "template"), at), "keeps the objects of an application that is removed, where Argo CD deletes them",
			"remove the field, or set preserveResourcesOnDeletion")
	}
	return content
}

// applyPatch applies templatePatch. As in Argo CD, the patch cannot change the project, and adds to the finalizers.
func applyPatch(content map[string]any, filled TemplateResult) (map[string]any, error) {
	if filled.Error != nil {
		return nil, errors.New(filled.Error.Message)
	}
	text, _ := filled.value().(string)
	if problems := manifest.CheckLimits("", []byte(text)); problems != nil {
		return nil, errors.New(problems[0].Message)
	}
	patch, err := yaml.YAMLToJSON([]byte(text))
	if err != nil || string(patch) == "null" {
		return content, err
	}
	before, _ := kjson.Marshal(content) // cannot fail: the content was decoded from JSON
	merged, err := jsonpatch.MergePatch(before, patch)
	if err != nil {
		return nil, err
	}
	var patched map[string]any
	if kjson.Unmarshal(merged, &patched) != nil {
		return nil, errors.New("must give a map")
	}
	if added, _, _ := unstructured.NestedStringSlice(patched, "metadata", "finalizers"); len(added) > 0 {
		had, _, _ := unstructured.NestedStringSlice(content, "metadata", "finalizers")
		had = slices.DeleteFunc(had, func(finalizer string) bool { return slices.Contains(added, finalizer) })
		(&unstructured.Unstructured{Object: patched}).SetFinalizers(append(added, had...))
	}
	project, _, _ := unstructured.NestedString(content, "spec", "project")
	return patched, unstructured.SetNestedField(patched, project, "spec", "project")
}
