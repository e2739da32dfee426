package helm

import (
	"bytes"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/reconciler/reconciler/internal/finding"
	"github.com/reconciler/reconciler/internal/object"
	"github.com/reconciler/reconciler/internal/render/job"
)

// checkSchemas holds values to the schemas of a chart and its subcharts. Helm's
// own check names no file, and lets a schema read any file of this machine.
func (c *Chart) checkSchemas(j *job.Job, set *Values, sub *chart.Chart, values map[string]any, prefix []string) finding.List {
	var findings finding.List
	if sub.Schema != nil {
		err := validate(j, sub.Schema, values)
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			findings = c.violations(set, invalid, prefix)
		} else if err != nil {
			at := object.Position{File: c.fileOf(path.Join(sub.ChartFullPath(), "values.schema.json"))}
			findings = finding.List{finding.At(at, "%v", err).WithFix("mend it, or set helm.skipSchemaValidation")}
		}
	}
	for _, child := range sub.Dependencies() {
		if own, ok := values[child.Name()].(map[string]any); ok {
			findings = append(findings, c.checkSchemas(j, set, child, own, append(slices.Clip(prefix), child.Name()))...)
		}
	}
	return findings
}

func validate(j *job.Job, text []byte, values map[string]any) error {
	const name = "file:///values.schema.json"
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(schemaLoader{j})
	if err := compiler.AddResource(name, parsed); err != nil {
		return err
	}
	schema, err := compiler.Compile(name)
	if err != nil {
		return errors.New(err.Error()) // a fault of the schema's is a ValidationError too
	}
	return schema.Validate(values)
}

type schemaLoader struct{ job *job.Job }

func (l schemaLoader) Load(url string) (any, error) {
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "urn": // Helm takes these for schemas that admit anything
		return true, nil
	case "http", "https":
		content, err := l.job.Download(url)
		if err != nil {
			return nil, err
		}
		return jsonschema.UnmarshalJSON(bytes.NewReader(content))
	}
	return nil, errors.New("a schema may refer only to itself and to HTTP URLs")
}

func (c *Chart) violations(set *Values, invalid *jsonschema.ValidationError, prefix []string) finding.List {
	var findings finding.List
	for _, cause := range invalid.Causes {
		findings = append(findings, c.violations(set, cause, prefix)...)
	}
	if len(findings) > 0 {
		return findings
	}
	steps := slices.Concat(prefix, invalid.InstanceLocation)
	if extra, ok := invalid.ErrorKind.(*kind.AdditionalProperties); ok {
		slices.Sort(extra.Properties)
		steps = append(steps, extra.Properties[0])
	}
	var at object.Path
	for _, step := range steps {
		if index, err := strconv.Atoi(step); err == nil && index >= 0 {
			at = at.Item(index, nil)
		} else {
			at = at.Field(step)
		}
	}
	f := finding.At(object.Position{}, "the chart's schema refuses %s: %s",
		strings.TrimSpace("the value "+at.String()), invalid.ErrorKind.LocalizedString(message.NewPrinter(language.English)))
	for _, l := range slices.Backward(set.layers) {
		if len(l.values) > 0 && sets(l.values, at) {
			return finding.List{l.blame(at, f)}
		}
	}
	return finding.List{inText(c.Defaults())(at, f)}
}

// sets reports whether values has the field at a path, or the list around it.
func sets(values map[string]any, at object.Path) bool {
	if len(at) == 0 {
		return true
	}
	value, has := values[at[0].Field]
	inner, isMap := value.(map[string]any)
	return has && (!isMap || sets(inner, at[1:]))
}
