package cuepkg

import (
	"encoding/json"
	"slices"

	"cuelang.org/go/cue"
)

// exporter makes a value's JSON and its outline in one walk, since CUE sorts the fields of a struct each time that they are listed.
type exporter struct {
	*evaluation
	json []byte
}

// export appends a value to x.json, and returns its outline. A value outside the user's files has the position of its parent.
func (x *exporter) export(value cue.Value, parent node) (node, error) {
	n := node{file: parent.file, line: parent.line}
	pos := value.Pos()
	if file, ok := x.indexOf(pos.Filename()); ok {
		n.file, n.line = file, pos.Line()
	}
	names, children := members(value)
	if len(children) == 0 {
		encoded, err := value.MarshalJSON()
		x.json = append(x.json, encoded...)
		return n, err
	}
	isList := names == nil
	before, end := byte('{'), byte('}')
	if isList {
		before, end = '[', ']'
	}
	for i, child := range children {
		x.json = append(x.json, before)
		before = ','
		if !isList {
			key, _ := json.Marshal(names[i]) // a string always encodes
			x.json = append(append(x.json, key...), ':')
		}
		inner, err := x.export(child, n)
		if err != nil {
			return n, err
		}
		inner.isItem = isList
		if !isList {
			inner.name = names[i]
		}
		n.children = inner.appendTo(n.children)
	}
	x.json = append(x.json, end)
	if i := slices.Index(names, "name"); i >= 0 {
		n.name, _ = children[i].String()
	}
	return n, nil
}

// indexOf returns the index of a file in Outcome.Files, and adds it if need be. It returns false outside the user's files.
func (e *evaluation) indexOf(filename string) (int, bool) {
	if i, known := e.fileIndex[filename]; known {
		return i, true
	}
	name, ok := e.files.inRepository(filename)
	if !ok {
		return 0, false
	}
	e.fileIndex[filename] = len(e.out.Files)
	e.out.Files = append(e.out.Files, name)
	return e.fileIndex[filename], true
}
