package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

const skipMarker = "+argocd:skip-file-rendering"

// IsManifestName reports whether a file name ends in .yaml, .yml or .json, in any case.
func IsManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// IsSkipped reports whether a file has Argo CD's skip-file-rendering marker.
func IsSkipped(text []byte) bool { return bytes.Contains(text, []byte(skipMarker)) }

// Read returns the objects in a YAML or JSON file. A file with an error yields none.
// A file that holds no manifest yields a notice that it was skipped.
func Read(file string, content []byte) Output {
	text, findings := Text(file, content)
	switch {
	case findings.Failed():
		// Drop the zero bytes, so that callers can search Unparsed for names even if the file is UTF-16.
		return Output{Findings: findings, Unparsed: []string{strings.ReplaceAll(string(content), "\x00", "")}, MayHideAnything: true}
	case IsSkipped(text):
		return skipped(file, "it carries "+skipMarker)
	case strings.HasPrefix(string(text), "version https://git-lfs"):
		return Failure(finding.At(object.Position{File: file, Line: 1}, "is a Git LFS pointer").WithFix("commit the file itself"))
	}
	nodes, findings := Parse(file, text)
	isManifest := slices.ContainsFunc(nodes, looksLikeManifest)
	switch {
	case findings.Failed() && !isManifest && !manifestWords.Match(text):
		return skipped(file, "it is neither valid nor like a manifest")
	case !findings.Failed() && !isManifest && len(nodes) > 0:
		return skipped(file, "it has no apiVersion and kind")
	}
	out := Output{Findings: findings}
	if !findings.Failed() {
		parsed := &parsedFile{label: file, text: bytes.Clone(text)} // the clone has no spare capacity
		for i, node := range nodes {
			out.Add(Decode(node, origin{parsed, i, node.Line}))
		}
	}
	if out.Findings.Failed() {
		out.Objects, out.Unparsed, out.MayHideAnything = nil, []string{string(text)}, false
	}
	return out
}

func skipped(file, why string) Output {
	return Failure(finding.At(object.Position{File: file}, "skipped, since %s", why).As(finding.Notice))
}

var manifestWords = regexp.MustCompile(`\b(apiVersion|metadata)["']?\s*:`)

// looksLikeManifest reports whether a document seems meant as a Kubernetes object.
// In doubt it returns true, since skipping a broken manifest would prune its objects.
func looksLikeManifest(node *yaml.Node) bool {
	if node.Kind == yaml.SequenceNode {
		return slices.ContainsFunc(node.Content, looksLikeManifest)
	}
	if node.Kind == yaml.ScalarNode {
		return manifestWords.MatchString(node.Value) // without spaces, as in "apiVersion:v1", YAML reads one string
	}
	var keys []string
	for key := range Fields(node) {
		keys = append(keys, key.Value)
	}
	return Likeness(keys) >= 2 || slices.Contains(keys, "apiVersion")
}

// Likeness counts how many of apiVersion, kind and metadata are among fields, even misspelt.
func Likeness(fields []string) int {
	near := 0
	for _, wanted := range []string{"apiVersion", "kind", "metadata"} {
		if _, ok := finding.Nearest(wanted, fields); ok {
			near++
		}
	}
	return near
}

// Value returns the content of a YAML or JSON file of one document, or nil if it has none.
func Value(file string, content []byte) (any, finding.List) {
	nodes, findings := ParseFile(file, content)
	switch {
	case findings.Failed() || len(nodes) == 0:
		return nil, findings
	case len(nodes) > 1:
		return nil, finding.List{finding.At(object.Position{File: file, Line: nodes[1].Line}, "is a second document").WithFix("remove the --- before it")}
	}
	value, errs := valueOf(nodes[0], object.Position{File: file, Line: nodes[0].Line})
	return value, append(findings, errs...)
}

// Decode returns the objects in one parsed document.
func Decode(node *yaml.Node, at object.Origin) Output {
	content, findings := valueOf(node, at)
	if findings.Failed() {
		return Output{Findings: findings, MayHideAnything: true}
	}
	return Objects(content, at)
}

func valueOf(node *yaml.Node, at object.Origin) (any, finding.List) {
	var content any
	err := node.Decode(&content)
	if err == nil {
		content, err = asJSON(content)
	}
	if err != nil {
		// The library's messages quote values, which may be secret.
		f := finding.At(at.Locate(nil), "cannot be converted to JSON")
		if _, ok := errors.AsType[*json.UnsupportedValueError](err); ok {
			return nil, finding.List{f.WithFix("quote .inf and .nan")}
		}
		return nil, finding.List{f.WithFix("look for a wrong !!tag, or aliases that expand too far")}
	}
	return content, nil
}

// asJSON converts a value to JSON and back, so that its numbers become int64 or float64, as unstructured objects require.
func asJSON(value any) (any, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var decoded any
	err = kjson.Unmarshal(encoded, &decoded)
	return decoded, err
}

// Objects returns the object in content, or the items if it is a list.
func Objects(content any, at object.Origin) Output {
	if items, ok := content.([]any); ok {
		return listItems(items, at, nil)
	}
	fields, ok := content.(map[string]any)
	if !ok {
		return Failure(finding.At(at.Locate(nil), "is not an object").WithFix("write key: value, with a space after the colon"))
	}
	var out Output
	for _, name := range []string{"apiVersion", "kind"} {
		if text, _ := fields[name].(string); text == "" {
			out.Report(missing(name, fields, at))
		}
	}
	if out.Findings.Failed() {
		return out
	}
	if isList(fields) {
		items, _ := fields["items"].([]any)
		out = listItems(items, at, object.At("items"))
		// Report unknown fields of a List, since objects under any key but items would be silently dropped.
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if !slices.Contains([]string{"apiVersion", "kind", "metadata", "items"}, name) {
				out.Report(finding.At(at.Locate(object.At(name)), "a %s has no field %q", fields["kind"], name).WithFix("put its objects under items"))
			}
		}
		return out
	}
	if fields["kind"] == "List" {
		return Failure(missing("items", fields, at))
	}
	return Output{Objects: []object.Object{object.New(fields, at)}}
}

func isList(fields map[string]any) bool {
	items, declared := fields["items"]
	_, isSequence := items.([]any)
	return strings.HasSuffix(fields["kind"].(string), "List") && declared && (isSequence || items == nil)
}

func listItems(items []any, at object.Origin, list object.Path) Output {
	var out Output
	for i, item := range items {
		out.Add(Objects(item, object.Within(at, list.Item(i, nil))))
	}
	return out
}

func missing(name string, fields map[string]any, at object.Origin) finding.Finding {
	near, ok := finding.Nearest(name, slices.Collect(maps.Keys(fields)))
	if ok && near != name {
		return finding.At(at.Locate(object.At(near)), "unknown field %q, and no %s", near, name).WithFix("did you mean %q?", name)
	}
	if fields[name] != nil {
		return finding.At(at.Locate(object.At(name)), "%s has no usable value", name).WithFix("check the indentation and quoting")
	}
	return finding.At(at.Locate(object.At(name)), "this object has no %s", name).WithFix("add it, or check the indentation")
}
