package cuepkg

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/load"

	"github.com/reconciler/reconciler/internal/render/env"
)

// The imports that a worker keeps count against the memory limit of every evaluation, so they are few and small.
const (
	maxImportSets = 16
	maxSharedSize = 32 << 20
)

// importSet is what a package imports, parsed but not evaluated.
// Another package may use it only after making the same reads with the same results, so it learns nothing that it could not read itself.
type importSet struct {
	key       importKey
	instances []*build.Instance
	reads     []read
	// size estimates the memory that the set holds, in bytes.
	size int
}

// importKey is what decides which files a set of imports reads first.
type importKey struct{ repo, root, file, tags string }

// importCache holds the import sets that were used last, the latest first.
type importCache struct{ sets []*importSet }

// take removes a set from the cache and returns it, or returns nil.
func (c *importCache) take(key importKey) *importSet {
	i := slices.IndexFunc(c.sets, func(s *importSet) bool { return s.key == key })
	if i < 0 {
		return nil
	}
	set := c.sets[i]
	c.sets = slices.Delete(c.sets, i, i+1)
	return set
}

func (c *importCache) put(set *importSet) {
	if set.size > maxSharedSize {
		return
	}
	c.sets = slices.Insert(c.sets, 0, set)
	size := 0
	for i, kept := range c.sets {
		size += kept.size
		if i == maxImportSets || size > maxSharedSize {
			c.sets = slices.Delete(c.sets, i, len(c.sets))
			return
		}
	}
}

// imports returns the packages with the given import paths, or false if one of them fails to load.
func (e *evaluation) imports(paths, tags []string) ([]*build.Instance, bool) {
	// Only a tag without a value reaches an import, where it selects files with @if.
	tags = slices.DeleteFunc(slices.Clone(tags), func(tag string) bool { return strings.Contains(tag, "=") })
	key := importKey{repo: e.repo, root: e.files.root, file: importsFile(paths), tags: fmt.Sprintf("%q", tags)}
	set := e.shared.imports.take(key)
	// CUE notes an error of compiling in the instance, and would report it twice the next time.
	if set != nil && !hasErrors(set.instances) && e.send(Request{Repeat: set.reads}).Unchanged {
		e.shared.imports.put(set)
		return set.instances, true
	}
	recorder := &env.Recorder{Next: e.files.view.Send}
	instances := e.loadImports(key.file, tags, recorder.Send)
	if len(instances) != len(paths) || hasErrors(instances) {
		return nil, false
	}
	if e.files.encodingErrors.findings == nil && !embedsFiles(instances) {
		e.shared.imports.put(newImportSet(key, instances, recorder.Exchanges()))
		recorder.Next = nil // the instances refer to the recorder, and must not keep this evaluation's files
	}
	return instances, true
}

// loadImports loads a made-up file, and returns its imports.
func (e *evaluation) loadImports(text string, tags []string, send func(env.FileRequest) env.FileResponse) []*build.Instance {
	files := e.files
	files.view = env.NewFiles(send)
	files.dir = ""
	files.importsFile = text
	config := e.config(files)
	config.Dir = config.ModuleRoot
	config.Tags = tags
	// The file's own error says only that it uses neither the imports nor the tags. An import that fails is left out.
	return load.Instances([]string{path.Join("/", files.importsFileName())}, &config)[0].Imports
}

// importsFile returns a CUE file that has only imports.
func importsFile(paths []string) string {
	var text strings.Builder
	for i, importPath := range paths {
		fmt.Fprintf(&text, "import p%d %q\n", i, importPath)
	}
	return text.String()
}

func newImportSet(key importKey, instances []*build.Instance, exchanges []env.FileExchange) *importSet {
	const sizeOfRead, sizeOfNode, copiesOfText = 400, 120, 3
	set := &importSet{key: key, instances: instances}
	for _, exchange := range exchanges {
		set.reads = append(set.reads, read{exchange.Request, exchange.Response.Digest()})
		set.size += sizeOfRead*(1+len(exchange.Response.Entries)) + len(exchange.Response.Content)
	}
	for _, instance := range withDependencies(instances) {
		for _, file := range slices.Concat(instance.BuildFiles, instance.IgnoredFiles, instance.OrphanedFiles) {
			text, _ := file.Source.([]byte)
			set.size += copiesOfText * len(text)
		}
		for _, file := range instance.Files {
			ast.Walk(file, nil, func(ast.Node) { set.size += sizeOfNode })
		}
	}
	return set
}

func withDependencies(instances []*build.Instance) []*build.Instance {
	return (&build.Instance{Imports: instances}).Dependencies()
}

func hasErrors(instances []*build.Instance) bool {
	return slices.ContainsFunc(withDependencies(instances), func(instance *build.Instance) bool { return instance.Err != nil })
}

// embedsFiles reports whether a package has @extern, and so may read files after it is loaded.
func embedsFiles(instances []*build.Instance) bool {
	isExtern := func(declaration ast.Decl) bool {
		attribute, isAttribute := declaration.(*ast.Attribute)
		return isAttribute && attribute.Name() == "extern"
	}
	return slices.ContainsFunc(withDependencies(instances), func(instance *build.Instance) bool {
		return slices.ContainsFunc(instance.Files, func(file *ast.File) bool { return slices.ContainsFunc(file.Decls, isExtern) })
	})
}
