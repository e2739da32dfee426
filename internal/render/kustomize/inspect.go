package kustomize

import (
	"iter"
	"path"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/manifest"
)

// inspector walks the YAML of one file. It resolves every reference to another file, and collects secret values.
type inspector struct {
	paths *resolver
	file  string

	findings finding.List
	// secrets holds the values to mask in kustomize's errors.
	secrets []string
	// rewritten says that a URL in the YAML has been replaced with a local path.
	rewritten bool
}

func (in *inspector) report(node *yaml.Node, fix, format string, args ...any) {
	in.findings = append(in.findings, errorAt(in.paths.view.Label(in.file), node, fix, format, args...))
}

func errorAt(label string, node *yaml.Node, fix, format string, args ...any) finding.Finding {
	return finding.At(object.Position{File: label, Line: node.Line}, format, args...).WithFix("%s", fix)
}

// inspectDocument collects a Secret's values, and inspects the configuration of a built-in generator or transformer.
func (in *inspector) inspectDocument(node *yaml.Node) {
	if isBuiltinPlugin(node) {
		before := in.rewritten
		in.rewritten = false
		in.inspect(node, "")
		if in.rewritten {
			in.report(node, "name it in the kustomization itself", "a generator's or transformer's settings cannot name a URL")
		}
		in.rewritten = before
	}
	in.secrets = append(in.secrets, secretValues(node)...)
}

func isBuiltinPlugin(node *yaml.Node) bool { return manifest.Scalar(node, "apiVersion") == "builtin" }

// secretValues returns the values under data and stringData, so that errors can mask them.
// It does so for every kind but ConfigMap, since a patch that targets a Secret may claim any kind.
func secretValues(node *yaml.Node) (values []string) {
	if manifest.Scalar(node, "kind") == "ConfigMap" {
		return nil
	}
	for _, field := range object.SecretFields() {
		for _, value := range manifest.Fields(manifest.Child(node, field)) {
			values = append(values, value.Value)
		}
	}
	return values
}

// inspect walks a kustomization's YAML, and checks each value according to the name of the field that holds it.
func (in *inspector) inspect(node *yaml.Node, field string) {
	switch node.Kind {
	case yaml.MappingNode:
		for key, value := range manifest.Fields(node) {
			in.inspectField(value, field, strings.ToLower(key.Value)) // kustomize's field names are case-insensitive
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			in.inspect(item, field)
		}
	case yaml.AliasNode:
		in.inspect(node.Alias, field)
	default:
		in.inspectValue(node, field)
	}
}

func (in *inspector) inspectField(value *yaml.Node, parent, field string) {
	switch field {
	// Skip these maps: the user chooses their keys, so a key such as "path" names no file.
	case "commonlabels", "commonannotations", "pairs", "annotations", "labels", "metadata", "options":
	case "helmcharts", "helmchartinflationgenerator": // inflateCharts handles these
	case "<<":
		in.inspect(value, parent)
	case "configmapgenerator": // a ConfigMap's literals are not secret, so discard those collected here
		secrets := in.secrets
		in.inspect(value, field)
		in.secrets = secrets
	case "path": // path names a file only under the parents below; elsewhere it names a field
		named := slices.Contains([]string{"patches", "patchesjson6902", "replacements", "openapi"}, parent)
		if target := manifest.Scalar(value); named && !remote.MatchString(target) {
			if _, f := in.paths.resolve(in.file, target, asConfiguration); f != nil {
				in.report(value, f.Fix, "%s", f.Message)
			}
		}
		fallthrough
	default:
		in.inspect(value, field)
	}
}

func (in *inspector) inspectValue(node *yaml.Node, field string) {
	afterEquals := node.Value[strings.Index(node.Value, "=")+1:]
	switch field {
	case "literals":
		in.secrets = append(in.secrets, afterEquals)
	case "files":
		in.reference(node, afterEquals, asData)
	case "env", "envs":
		in.reference(node, node.Value, asVariables)
	case "resources", "bases", "components":
		in.reference(node, node.Value, asResource)
	case "patch", "patchesstrategicmerge", "generators", "transformers", "validators",
		"path", "paths", "crds", "configurations", "targetfilepath":
		inline, errs := manifest.Parse("", []byte(node.Value)) // kustomize reports invalid YAML
		if len(inline) > 0 && inline[0].Kind == yaml.ScalarNode {
			in.reference(node, node.Value, asConfiguration)
			return
		}
		if errs.Failed() && manifest.CheckLimits("", []byte(node.Value)) != nil {
			in.report(node, errs[0].Fix, "%s", errs[0].Message)
			return
		}
		for _, d := range inline {
			in.inspectDocument(d)
		}
	}
}

// reference resolves the path or URL in target. If it is a URL, the node is rewritten to name the fetched copy.
// target is the node's text, or the part after KEY= in a generator's files.
func (in *inspector) reference(node *yaml.Node, target string, role role) {
	if role == asConfiguration && !remote.MatchString(target) {
		return
	}
	name, f := in.paths.resolve(in.file, target, role)
	if f != nil {
		in.report(node, f.Fix, "%s", f.Message)
		return
	}
	key := strings.TrimSuffix(node.Value, target)
	if name != target {
		if role == asData && key == "" {
			key = path.Base(manifest.URLLabel(target)) + "="
		}
		node.Value, in.rewritten = key+name, true
	}
}

// checkType validates YAML against a Go type. Kustomize does so too, but names no line and stops at the first error.
func checkType(label string, node *yaml.Node, field string, want reflect.Type) (findings finding.List) {
	node = manifest.Child(node)
	switch kind := want.Kind(); {
	case node.ShortTag() == "!!null":
	case kind == reflect.Pointer:
		return checkType(label, node, field, want.Elem())
	case kind == reflect.String && node.ShortTag() != "!!str":
		return finding.List{errorAt(label, node, "put the value in quotes", "%s must be a string", field)}
	case kind == reflect.Slice && node.Kind != yaml.SequenceNode:
		return finding.List{errorAt(label, node, `start each item with "- "`, "%s must be a list", field)}
	case (kind == reflect.Struct || kind == reflect.Map) && node.Kind != yaml.MappingNode:
		return finding.List{errorAt(label, node, "write key: value", "%s must be a map", field)}
	case kind == reflect.Slice:
		for _, item := range node.Content {
			findings = append(findings, checkType(label, item, "an item of "+field, want.Elem())...)
		}
	case kind == reflect.Struct || kind == reflect.Map:
		for key, value := range manifest.Fields(node) {
			findings = append(findings, checkField(label, key, value, want)...)
		}
	}
	return findings
}

func checkField(label string, key, value *yaml.Node, parent reflect.Type) finding.List {
	if key.Tag == "!!merge" {
		return nil
	}
	if parent.Kind() == reflect.Map {
		return checkType(label, value, key.Value, parent.Elem())
	}
	var names []string
	for name, want := range jsonFields(parent) {
		if strings.EqualFold(name, key.Value) {
			return checkType(label, value, key.Value, want)
		}
		names = append(names, name)
	}
	fix := finding.Suggest(key.Value, names, "remove it, or check the indentation")
	return finding.List{errorAt(label, key, fix, "unknown field %q", key.Value)}
}

// jsonFields yields the JSON names and the types of a struct's fields, those of embedded structs included.
// reflect.VisibleFields would build them all for each key of each kustomization.
func jsonFields(parent reflect.Type) iter.Seq2[string, reflect.Type] {
	return func(yield func(string, reflect.Type) bool) {
		for field := range parent.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && !yield(name, field.Type) {
				return
			}
			if !field.Anonymous || field.Type.Kind() != reflect.Struct {
				continue
			}
			for name, inner := range jsonFields(field.Type) {
				if !yield(name, inner) {
					return
				}
			}
		}
	}
}
