package manifest

import (
	"sync"
	"weak"

	"go.yaml.in/yaml/v3"

	"github.com/reconciler/reconciler/internal/model/object"
)

// Outline returns the positions of a node's fields. It does not follow aliases: an aliased field has the alias's position.
func Outline(file string, node *yaml.Node) *object.Outline {
	outline := &object.Outline{Position: object.Position{File: file, Line: node.Line}}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			outline.Items = append(outline.Items, Outline(file, item))
		}
	}
	if node.Kind == yaml.MappingNode {
		outline.Fields = map[string]*object.Outline{}
		for key, value := range Fields(node) {
			field := Outline(file, value)
			field.Position.Line = key.Line
			outline.Fields[key.Value] = field
		}
		outline.Name = Scalar(node, "name")
	}
	return outline
}

// Fields yields the keys and values of a mapping.
func Fields(node *yaml.Node) func(func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

// Child follows a path of field names from node, as in Child(node, "metadata", "name"). It returns an empty node if a field is missing.
func Child(node *yaml.Node, fields ...string) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if len(fields) == 0 {
		return node
	}
	for key, value := range Fields(node) {
		if key.Value == fields[0] {
			return Child(value, fields[1:]...)
		}
	}
	return &yaml.Node{}
}

// Scalar returns the text of the node that Child finds, or "".
func Scalar(node *yaml.Node, fields ...string) string { return Child(node, fields...).Value }

// parsedFile finds the lines of a file's fields by parsing it again.
// Most renders never need those lines, and the text takes less memory than they do.
type parsedFile struct {
	label string
	text  []byte

	mu     sync.Mutex
	recent weak.Pointer[[]*object.Outline]
}

func (f *parsedFile) outlines() []*object.Outline {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.recent.Value(); known != nil {
		return *known
	}
	nodes, _ := Parse(f.label, f.text)
	outlines := make([]*object.Outline, len(nodes))
	for i, node := range nodes {
		outlines[i] = Outline(f.label, node)
	}
	f.recent = weak.Make(&outlines)
	return outlines
}

// origin is one document of a file, and the line on which it starts.
type origin struct {
	file        *parsedFile
	index, line int
}

func (o origin) Locate(path object.Path) object.Position {
	if len(path) == 0 {
		return object.Position{File: o.file.label, Line: o.line}
	}
	return o.file.outlines()[o.index].Locate(path)
}
