package kustomize

import (
	"slices"
	"strings"
	"sync"
	"unique"
	"weak"

	"go.yaml.in/yaml/v3"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/manifest"
)

// files holds the text of the YAML files that a build read. They are parsed again only if a message needs a field's line.
type files struct {
	read []file

	mu sync.Mutex
	// parsed is weak, since the fragments are far larger than the text.
	parsed weak.Pointer[fragments]
}

type file struct {
	label      string
	text       unique.Handle[string] // interned, since many builds read the same base
	isResource bool
	// starts is known only for a resource file, and is shared by the builds that read it.
	starts []start
}

// start is the first line of a fragment.
type start struct {
	kind, name string
	line       int
}

// fragment is a piece of YAML that sets fields of an object: a resource, a patch, or an entry of a generator.
type fragment struct {
	file, kind, name string
	isResource       bool
	outline          *object.Outline
}

type fragments []fragment

func (f *files) add(read file) { f.read = append(f.read, read) }

// top returns the start of the top kustomization.
func (f *files) top() object.Position { return object.Position{File: f.read[0].label, Line: 1} }

func (f *files) texts() []string {
	var texts []string
	for _, file := range f.read {
		texts = append(texts, file.text.Value())
	}
	return texts
}

func (f *files) all() fragments {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.parsed.Value(); known != nil {
		return *known
	}
	all := &fragments{}
	for _, file := range f.read {
		for _, node := range file.parse() {
			all.collect(file, node, 0)
		}
	}
	f.parsed = weak.Make(all)
	return *all
}

func (f file) parse() []*yaml.Node {
	nodes, _ := manifest.Parse(f.label, []byte(f.text.Value())) // the build has already reported any syntax error
	return nodes
}

func startsOf(label string, nodes []*yaml.Node) (starts []start) {
	var all fragments
	for _, node := range nodes {
		all.collect(file{label: label}, node, 0)
	}
	for _, f := range all {
		starts = append(starts, start{f.kind, f.name, f.outline.Position.Line})
	}
	return starts
}

// collect adds the fragments in node. offset is added to their line numbers, for a patch that is inline in a kustomization.
func (f *fragments) collect(in file, node *yaml.Node, offset int) {
	add := func(kind, name string, outline *object.Outline) {
		shift(outline, offset)
		*f = append(*f, fragment{in.label, kind, name, in.isResource, outline})
	}
	add(manifest.Scalar(node, "kind"), manifest.Scalar(node, "metadata", "name"), manifest.Outline(in.label, node))
	for _, item := range manifest.Child(node, "items").Content {
		f.collect(in, item, offset)
	}
	for kind, field := range map[string]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"} {
		for _, item := range manifest.Child(node, field).Content {
			add(kind, manifest.Scalar(item, "name"), manifest.Outline(in.label, item))
		}
	}
	for _, item := range manifest.Child(node, "patches").Content {
		patch := manifest.Child(item, "patch")
		inline, _ := manifest.Parse("", []byte(patch.Value))
		for _, d := range inline {
			f.collect(in, d, patch.Line)
		}
	}
	for _, operation := range node.Content {
		if pointer := manifest.Scalar(operation, "path"); node.Kind == yaml.SequenceNode && pointer != "" {
			add("", "", patchOutline(in.label, operation, pointer))
		}
	}
}

func shift(outline *object.Outline, lines int) {
	outline.Position.Line += lines
	for _, field := range outline.Fields {
		shift(field, lines)
	}
	for _, item := range outline.Items {
		shift(item, lines)
	}
	if outline.AnyItem != nil {
		shift(outline.AnyItem, lines)
	}
}

// patchOutline returns the positions of the fields that a JSON patch operation sets, nested as they are in the patched object.
func patchOutline(file string, operation *yaml.Node, pointer string) *object.Outline {
	at := object.Position{File: file, Line: manifest.Child(operation, "path").Line}
	outline := manifest.Outline(file, manifest.Child(operation, "value"))
	outline.Position = at
	for _, part := range slices.Backward(strings.Split(strings.TrimPrefix(pointer, "/"), "/")) {
		parent := &object.Outline{Position: at}
		if strings.Trim(part, "-0123456789") == "" {
			parent.AnyItem = outline
		} else {
			parent.Fields = map[string]*object.Outline{strings.NewReplacer("~1", "/", "~0", "~").Replace(part): outline}
		}
		outline = parent
	}
	return outline
}

// origin locates a field of a built object in its resource file, or in the patch that set the field.
type origin struct {
	files            *files
	file, kind, name string
}

func (o *origin) Locate(path object.Path) object.Position {
	if len(path) == 0 {
		return o.start()
	}
	all := o.files.all()
	base, found := o.base(all)
	best, deepest := o.files.top(), 0
	if found {
		outline, depth := base.outline.Follow(path)
		best, deepest = outline.Position, depth
	}
	// Find the last patch that sets the field: an overlay's patches come after those of its bases, and win.
	// A patch also repeats the parents of the field that it changes, so only a scalar in a patch counts as overriding an earlier position.
	for _, patch := range all {
		if !o.mayBePatchedBy(patch, all) {
			continue
		}
		outline, depth := patch.outline.Follow(path)
		overrides := depth == deepest && outline.Fields == nil && outline.Items == nil && path[len(path)-1].Field != "name"
		if depth == len(path) && (depth > deepest || overrides) {
			best, deepest = outline.Position, depth
		}
	}
	return best
}

// mayBePatchedBy reports whether a patch may apply to the object. If the name in a patch matches no resource,
// the kustomization must be using a target selector, so the patch may apply to any object of its kind.
func (o *origin) mayBePatchedBy(patch fragment, all fragments) bool {
	isTarget := func(f fragment) bool {
		return f.isResource && f.kind == patch.kind && strings.Contains(patch.name, f.name)
	}
	return !patch.isResource &&
		(patch.kind == "" || (patch.kind == o.kind && (o.mayBe(patch.name) || !slices.ContainsFunc(all, isTarget))))
}

// mayBe reports whether name may be the object's original name, before kustomize added prefixes and suffixes.
func (o *origin) mayBe(name string) bool { return strings.Contains(o.name, name) }

// isBetter reports whether a fragment's name fits the object better than the best one so far.
func (o *origin) isBetter(name, best string) bool {
	return o.mayBe(name) && (!o.mayBe(best) || len(name) > len(best))
}

func (o *origin) base(all fragments) (best fragment, found bool) {
	for _, f := range all {
		if f.file == o.file && f.kind == o.kind && (!found || o.isBetter(f.name, best.name)) {
			best, found = f, true
		}
	}
	return best, found
}

// start returns the position of the object as a whole. Every render may ask for that, so it parses at most the object's own file.
func (o *origin) start() object.Position {
	i := slices.IndexFunc(o.files.read, func(f file) bool { return f.label == o.file })
	if i < 0 {
		return o.files.top()
	}
	starts := o.files.read[i].starts
	if starts == nil {
		starts = startsOf(o.file, o.files.read[i].parse())
	}
	var best start
	for _, s := range starts {
		if s.kind == o.kind && (best.line == 0 || o.isBetter(s.name, best.name)) {
			best = s
		}
	}
	if best.line == 0 {
		return o.files.top()
	}
	return object.Position{File: o.file, Line: best.line}
}
