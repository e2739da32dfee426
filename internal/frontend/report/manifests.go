package report

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
	"github.com/reconciler/reconciler/internal/model/taint"
)

// Manifests is a Kubernetes List of rendered objects.
type Manifests struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Items      []map[string]any `json:"items"`

	captions []string
}

// NewManifests lists the rendered objects of apps. It skips the applications that have errors.
func NewManifests(apps []*fleet.App, showSecrets bool) Manifests {
	m := Manifests{APIVersion: "v1", Kind: "List", Items: []map[string]any{}}
	for _, app := range apps {
		if app.Failed() {
			continue
		}
		for _, o := range app.Objects.All() {
			u := taint.Plain(saasapi.Declared(o.Unstructured))
			if !showSecrets {
				u = object.Mask(u, app.SecretFields(o.Key())...)
			}
			m.add(app, o, u)
		}
	}
	return m
}

// NewDeclarations lists the Application objects of apps, as they are declared or as an ApplicationSet has generated them.
// Unless showSecrets is set, it masks their settings, such as Helm values, since any of those may be a password.
func NewDeclarations(apps []*fleet.App, showSecrets bool) Manifests {
	m := NewManifests(nil, showSecrets)
	for _, app := range apps {
		o := app.Declaration()
		// Skip an application that failed before its source was read. It may be invalid, and a password in a misspelt field would go unmasked.
		if (app.Failed() && !app.WasRead()) || o.GetKind() != "Application" {
			continue
		}
		u := taint.Plain(o.Unstructured)
		if !showSecrets {
			u = withoutLogins(object.Mask(u, api.SettingPaths(o.Object)...))
		}
		m.add(app, o, u)
	}
	return m
}

// withoutLogins returns a copy of an object without the user and password of any URL in it.
func withoutLogins(u *unstructured.Unstructured) *unstructured.Unstructured {
	shown := u.DeepCopy()
	object.WalkLeaves(u.Object, nil, func(at object.Path, leaf any) {
		if text, isText := leaf.(string); isText && giturl.Redact(text) != text {
			at.Replace(shown.Object, giturl.Redact(text))
		}
	})
	return shown
}

func (m *Manifests) add(app *fleet.App, o object.Object, shown *unstructured.Unstructured) {
	m.Items = append(m.Items, shown.Object)
	m.captions = append(m.captions, oneLine(fmt.Sprintf("application %s, %s", app.Name, o.Position())))
}

func (m Manifests) write(w *textWriter) {
	var stream strings.Builder
	for i, item := range m.Items {
		text, _ := yaml.Marshal(item) // decoded JSON always encodes as YAML
		fmt.Fprintf(&stream, "---\n# %s\n%s", m.captions[i], text)
	}
	if w.markdown {
		w.fence("", "yaml", stream.String())
	} else {
		w.WriteString(stream.String())
	}
}
