package preview

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
)

// This file masks Helm values and other renderer inputs in a preview, which is often published, as on a pull request.
// Any input may be a password, even one that appears in no Secret: a chart may hash it, or fail before using it.
// So an input is shown only if the rendered objects show it anyway, and no Secret contains it.

// exposure splits the text of rendered objects in two: public is what a preview may show, and secret is the content of Secrets.
type exposure struct{ public, secret strings.Builder }

func (e *exposure) add(app *fleet.App) {
	if app.Failed() { // the preview does not show a failed application's objects
		return
	}
	fmt.Fprintln(&e.public, app.Name, app.Spec.Destination, app.ProjectName())
	for _, from := range app.Spec.AllSources() {
		fmt.Fprintln(&e.public, from.Path, from.Chart, from.TargetRevision, giturl.Redact(from.RepoURL))
	}
	for _, o := range app.Objects.All() {
		masked := object.Mask(o.Unstructured, app.SecretFields(o.Key())...)
		object.WalkLeaves(masked.Object, nil, func(_ object.Path, leaf any) { fmt.Fprintln(&e.public, leaf) })
		for _, value := range object.SecretValues(o.Unstructured) {
			fmt.Fprintln(&e.secret, value)
		}
	}
}

var onlyParameters = regexp.MustCompile(`^(\{\{[-\s.\w\[\]]*\}\})*$`)

func (e *exposure) shows(value string) bool {
	const minSecretLength = 4 // shorter text occurs in most Secrets by chance
	value = strings.Trim(strings.TrimSpace(value), `"'`)
	if onlyParameters.MatchString(value) || slices.Contains([]string{"true", "false", "null", "|", "|-", ">", ">-", "{}", "[]", "---"}, value) {
		return true
	}
	return strings.Contains(e.public.String(), value) && (len(value) < minSecretLength || !strings.Contains(e.secret.String(), value))
}

// yamlLine splits a line of YAML into a prefix (indentation, list dashes and key) and the value.
var yamlLine = regexp.MustCompile(`^(\s*(?:- +)*(?:["']?[\w./-]+["']?:(?: +|$))?)(.*)$`)

// mask returns a setting's value, with a placeholder for whatever may be secret. isAfter says that s is from the new revision,
// and before is its old value. If the two differ, the placeholder is "(sensitive, changed)".
func (e *exposure) mask(s api.Setting, before any, isAfter bool) any {
	placeholder := func(changed bool) string {
		if changed && isAfter && before != nil {
			return object.MaskedChange
		}
		return object.Masked
	}
	text, isText := s.Value.(string)
	if !isText || !s.IsYAML {
		if e.shows(fmt.Sprint(s.Value)) {
			return s.Value
		}
		return placeholder(!reflect.DeepEqual(s.Value, before))
	}
	lines, former := strings.Split(text, "\n"), strings.Split(fmt.Sprint(before), "\n")
	for i, line := range lines {
		if parts := yamlLine.FindStringSubmatch(line); !e.shows(parts[2]) {
			lines[i] = parts[1] + placeholder(!slices.Contains(former, line))
		}
	}
	return strings.Join(lines, "\n")
}

// settingsOf lists the renderer inputs, such as Helm values, in an Application or in an ApplicationSet's templates and generators.
// Each input's path starts at the top of the object.
func settingsOf(u *unstructured.Unstructured) (all []api.Setting) {
	inSpec := func(spec object.Path) {
		content, _ := spec.Get(u.Object)
		for _, at := range api.SourcePaths(content) {
			from, _ := at.Get(content)
			for _, s := range api.Settings(from) {
				s.At = slices.Concat(spec, at, s.At)
				all = append(all, s)
			}
		}
	}
	inSpec(object.At("spec"))
	inSpec(object.At("spec", "template", "spec"))
	object.WalkLeaves(u.Object["spec"], object.At("spec"), func(at object.Path, leaf any) {
		has := func(field string) bool {
			return slices.ContainsFunc(at, func(s object.Segment) bool { return s.Field == field })
		}
		isParameter := has("generators") && (has("elements") || has("elementsYaml") || has("values") || has("template") || has("input"))
		if isParameter || has("templatePatch") {
			all = append(all, api.Setting{At: at, Value: leaf, IsYAML: strings.Contains(fmt.Sprint(leaf), "\n")})
		}
	})
	return all
}

// maskSettings returns a declaration with the values that may be secret masked on both sides.
func maskSettings(d Declaration, sides ...*fleet.Fleet) Declaration {
	if d.Ref.Kind != "Application" && d.Ref.Kind != "ApplicationSet" {
		return d
	}
	e := &exposure{}
	for _, f := range sides {
		for _, app := range f.DeclaredBy(d.Ref.Key) {
			e.add(app)
		}
	}
	former := cmp.Or(d.Before, &unstructured.Unstructured{}).Object
	masked := func(u *unstructured.Unstructured, isAfter bool) *unstructured.Unstructured {
		if u == nil {
			return nil
		}
		u = u.DeepCopy()
		for _, s := range settingsOf(u) {
			before, _ := s.At.Get(former)
			s.At.Replace(u.Object, e.mask(s, before, isAfter))
		}
		return u
	}
	d.Before, d.After = masked(d.Before, false), masked(d.After, true)
	return d
}
