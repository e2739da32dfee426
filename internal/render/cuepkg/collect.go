package cuepkg

import (
	"slices"

	"cuelang.org/go/cue"

	"github.com/reconciler/reconciler/internal/render/manifest"
)

// collect adds every Kubernetes object nested in a CUE value to the output.
// It does not search inside an object, since a reference such as scaleTargetRef has an apiVersion and a kind too.
func (e *evaluation) collect(value cue.Value) {
	names, children := members(value)
	if !isObject(names) {
		for _, child := range children {
			e.collect(child)
		}
		return
	}
	x := exporter{evaluation: e}
	outline, err := x.export(value, node{})
	if err != nil {
		e.fail(err)
		return
	}
	e.out.Objects = append(e.out.Objects, exported{x.json, outline.appendTo(nil)})
}

// isObject reports whether a struct with these fields is meant as a Kubernetes object.
// It tolerates a misspelled apiVersion, kind or metadata, so that the typo is reported and the live object is not pruned.
func isObject(fields []string) bool {
	has := func(field string) bool { return slices.Contains(fields, field) }
	return (has("apiVersion") && (has("kind") || has("metadata"))) || (has("kind") && has("metadata")) || manifest.Likeness(fields) == 3
}

// members returns the names and values of a struct's regular fields. For a list it returns the items, and no names.
func members(value cue.Value) (names []string, children []cue.Value) {
	value, _ = value.Default()
	switch value.Kind() { // an error of List or Fields would cost more than a call that succeeds
	case cue.ListKind:
		for items, err := value.List(); err == nil && items.Next(); {
			children = append(children, items.Value())
		}
	case cue.NullKind, cue.BoolKind, cue.IntKind, cue.FloatKind, cue.StringKind, cue.BytesKind:
	default:
		for fields, err := value.Fields(); err == nil && fields.Next(); {
			names = append(names, fields.Selector().Unquoted())
			children = append(children, fields.Value())
		}
	}
	return names, children
}
