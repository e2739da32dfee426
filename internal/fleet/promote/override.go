package promote

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	kyaml "sigs.k8s.io/yaml"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/release"
	"github.com/reconciler/reconciler/internal/render/helm"
)

// overrides yields the ways to set an image for one application alone: in its own kustomization or values, and then in its Application.
func (s *search) overrides(app *fleet.App, files []file, want release.Item, substitutions []substitution) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		if want.Chart {
			return
		}
		o := overrider{app: app, files: files, want: want, name: writtenName(app, want)}
		var dirs []string
		for _, from := range s.fleet.Files().Render(app).Sources {
			dirs = append(dirs, from.Dir)
		}
		o.kustomize(dirs)
		o.helm(dirs, s.helmSettings(app, files, want, substitutions))
		for _, c := range o.candidates {
			if !yield(c) {
				return
			}
		}
	}
}

// writtenName returns an image's name as the application renders it, which is what kustomize matches.
func writtenName(app *fleet.App, want release.Item) string {
	uses := app.Uses()
	use := uses[slices.IndexFunc(uses, func(u fleet.Use) bool { return u.Artifact == want.Artifact && !u.Is(want) })]
	return strings.TrimSuffix(use.Written, use.Suffix())
}

type overrider struct {
	app        *fleet.App
	files      []file
	want       release.Item
	name       string
	candidates []candidate
}

func (o *overrider) find(name string) (file, bool) {
	if i := slices.IndexFunc(o.files, func(f file) bool { return f.name == name }); i >= 0 {
		return o.files[i], true
	}
	return file{}, false
}

// put adds the candidate that has a value at a path below a node.
func (o *overrider) put(f file, node *yaml.Node, at []string, value *yaml.Node) {
	if content, line, ok := newYAMLText(f.text).put(node, at, value); ok {
		o.candidates = append(o.candidates, candidate{f, content, line, o.app.Name + " " + strings.Join(at, ".") + " " + encode(value, false, false), true})
	}
}

func (o *overrider) kustomize(dirs []string) {
	for _, dir := range dirs {
		for _, name := range konfig.RecognizedKustomizationFileNames() {
			if f, found := o.find(path.Join(dir, name)); found {
				o.kustomization(f)
				for f, source := range o.declaredSources() {
					o.put(f, source, []string{"kustomize", "images"}, listOf(scalar(o.name+o.want.Suffix())))
				}
			}
		}
	}
}

func (o *overrider) kustomization(f file) {
	fields := []string{"name", o.name, "newTag", o.want.Tag, "digest", o.want.Digest}
	for _, top := range documents(f.text) {
		for _, entry := range child(top, "images").Content {
			if child(entry, "newName").Value == o.name || child(entry, "name").Value == o.name {
				for pair := range slices.Chunk(fields[2:], 2) {
					o.put(f, entry, pair[:1], scalar(pair[1]))
				}
				return
			}
		}
		o.put(f, top, []string{"images"}, listOf(mapOf(fields...)))
	}
}

// declaredSources yields the sources of the Application, if a file has that as plain YAML.
func (o *overrider) declaredSources() iter.Seq2[file, *yaml.Node] {
	return func(yield func(file, *yaml.Node) bool) {
		declared := o.app.Declaration()
		i := slices.IndexFunc(o.files, func(f file) bool { return f.snapshot.Label(f.name) == declared.Position().File })
		if i < 0 {
			return
		}
		for _, top := range documents(o.files[i].text) {
			if child(top, "kind").Value != "Application" || child(child(top, "metadata"), "name").Value != declared.GetName() {
				continue
			}
			spec := child(top, "spec")
			for _, source := range append(slices.Clone(child(spec, "sources").Content), child(spec, "source")) {
				if child(source, "path").Value+child(source, "chart").Value != "" && !yield(o.files[i], source) {
					return
				}
			}
		}
	}
}

func (o *overrider) helm(dirs []string, settings []setting) {
	isChart := slices.ContainsFunc(o.app.Uses(), func(u fleet.Use) bool { return u.Chart })
	var names []string
	for _, dir := range dirs {
		if _, found := o.find(path.Join(dir, "Chart.yaml")); found {
			isChart, names = true, append(names, path.Join(dir, "values.yaml"))
		}
		names = append(names, valueFiles(o.app, dir)...)
	}
	if !isChart {
		return
	}
	for _, name := range slices.Backward(names) {
		f, _ := o.find(name)
		for _, s := range settings {
			for _, top := range documents(f.text) {
				o.put(f, top, s.path, scalar(s.value))
			}
		}
	}
	for f, source := range o.declaredSources() {
		for _, s := range settings {
			if values := child(child(source, "helm"), "valuesObject"); values.Kind == yaml.MappingNode {
				o.put(f, values, s.path, scalar(s.value))
			}
			o.put(f, source, []string{"helm", "parameters"}, listOf(s.parameter()))
		}
	}
}

// setting is a Helm value.
type setting struct {
	path  []string
	value string
	// isNested says that it was put under a subchart's key.
	isNested bool
}

func (s setting) parameter() *yaml.Node {
	var escaped []string
	for _, key := range s.path {
		escaped = append(escaped, strings.ReplaceAll(key, ".", `\.`))
	}
	parameter := mapOf("name", strings.Join(escaped, "."), "value", s.value)
	if scalarText(s.value) != s.value {
		parameter.Content = append(parameter.Content, scalar("forceString"), &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	}
	return parameter
}

// helmSettings guesses which Helm values set an image: those that have the old version, those in which the source applications have
// the new one, and the tag beside its name.
func (s *search) helmSettings(app *fleet.App, files []file, want release.Item, substitutions []substitution) (all []setting) {
	add := func(at []string, value string) {
		if !slices.ContainsFunc(all, func(known setting) bool { return slices.Equal(known.path, at) }) {
			all = append(all, setting{path: at, value: value})
		}
	}
	values := helmValues(app, files)
	for _, v := range values {
		for _, sub := range substitutions {
			if len(occurrences([]byte(v.value), sub.old)) > 0 {
				add(v.path, strings.ReplaceAll(v.value, sub.old, sub.next))
			}
		}
	}
	for _, name := range s.From {
		files, _ := filesOf(s.fleet, s.fleet.App(name)) // an unreadable file only costs a hint about where the version goes
		for _, v := range helmValues(s.fleet.App(name), files) {
			if strings.HasSuffix(v.value, want.Version()) {
				add(v.path, v.value)
			}
		}
	}
	for _, v := range values {
		if last := len(v.path) - 1; path.Base(v.value) == path.Base(want.Name) && slices.Contains([]string{"repository", "image", "name"}, v.path[last]) {
			add(append(slices.Clip(v.path[:last]), "tag"), want.Version())
		}
	}
	add([]string{"image", "tag"}, want.Version())
	for _, f := range files {
		if path.Base(f.name) != "Chart.yaml" || f.declares {
			continue
		}
		for _, key := range helm.SubchartKeys(f.text) {
			for _, inner := range slices.Clone(all) {
				if !inner.isNested {
					all = append(all, setting{slices.Concat([]string{key}, inner.path), inner.value, true})
				}
			}
		}
	}
	return all
}

// helmValues returns the texts in an application's values, apart from those in lists, which an override would replace whole.
func helmValues(app *fleet.App, files []file) (all []setting) {
	var walk func(at []string, values map[string]any)
	walk = func(at []string, values map[string]any) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			switch value := values[key].(type) {
			case map[string]any:
				walk(append(slices.Clip(at), key), value)
			case string:
				all = append(all, setting{path: append(slices.Clip(at), key), value: value})
			}
		}
	}
	parse := func(text []byte) {
		var values map[string]any
		if kyaml.Unmarshal(text, &values) == nil {
			walk(nil, values)
		}
	}
	for _, f := range files {
		isNamed := slices.ContainsFunc(valueFiles(app, "."), func(name string) bool { return path.Base(name) == path.Base(f.name) })
		if isNamed || path.Base(f.name) == "values.yaml" {
			parse(f.text)
		}
	}
	if len(object.Sensitive(app.Declaration().Unstructured)) > 0 { // a value from an encrypted Application must not be copied to a plain file
		return all
	}
	for _, from := range app.Spec.AllSources() {
		parse([]byte(from.Helm.Values))
		walk(nil, from.Helm.ValuesObject)
		for _, p := range from.Helm.Parameters {
			if !strings.ContainsAny(p.Name, `[\`) {
				all = append(all, setting{path: strings.Split(p.Name, "."), value: p.Value})
			}
		}
	}
	return all
}
