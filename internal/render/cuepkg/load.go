package cuepkg

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"
	"cuelang.org/go/mod/module"

	"github.com/reconciler/reconciler/internal/model/api"
)

// load returns the package with its imports. Every error comes from a load that shares nothing, and so is the one that `cue` gives.
func (e *evaluation) load(options api.CUE) *build.Instance {
	defer e.files.loaded.Store(true)
	e.module = e.shared.module.get(e.files)
	config := e.config(e.files)
	config.Dir = path.Join("/", e.dir)
	config.Package = options.Package
	config.Tags = options.Tags
	if instance, ok := e.loadSharingImports(config); ok {
		return instance
	}
	return loadWhole(config)
}

func (e *evaluation) config(files moduleFS) load.Config {
	return load.Config{
		FS:                  files,
		ModuleRoot:          path.Join("/", files.root),
		Registry:            files.registry,
		AcceptLegacyModules: true,
		ParseFile:           importer{files, e.module}.parse,
	}
}

// loadSharingImports loads the package's own files, and adds imports that other packages may have loaded.
func (e *evaluation) loadSharingImports(config load.Config) (_ *build.Instance, ok bool) {
	if !e.hasPlainModule() {
		return nil, false
	}
	instance := e.loadOwnFiles(config)
	// CUE refuses the imports of a package whose folder's name could not be imported.
	if instance.Err != nil || module.CheckImportPath(instance.ImportPath) != nil {
		return nil, false
	}
	var paths []string
	for _, imported := range instance.Imports {
		paths = append(paths, imported.ImportPath)
	}
	if len(paths) == 0 {
		return instance, true
	}
	instance.Imports, ok = e.imports(paths, config.Tags)
	return instance, ok
}

// loadOwnFiles loads the package with placeholders for its imports. CUE would parse the module file again,
// so that is hidden, and CUE is given what it needs of it: the module's path and the version of the language.
func (e *evaluation) loadOwnFiles(config load.Config) *build.Instance {
	files := e.files
	files.hideModuleFile = true
	config.FS = files
	config.Module = e.module.QualifiedModule()
	parse := config.ParseFile
	config.ParseFile = func(name string, src any, options parser.Config) (*ast.File, error) {
		return parse(name, src, options.Apply(parser.Version(e.module.Language.Version)))
	}
	config.SkipImports = true
	config.Context = build.NewContext(build.Loader(placeholder))
	instance := load.Instances([]string{"."}, &config)[0]
	instance.ModuleFile = e.module
	return instance
}

// placeholder stands in for an import while a package's identifiers are resolved, which takes only the import's name.
func placeholder(_ token.Pos, importPath string) *build.Instance {
	if host, _, _ := strings.Cut(importPath, "/"); host != "" && !strings.Contains(host, ".") {
		return nil // the standard library
	}
	return &build.Instance{PkgName: ast.ParseImportPath(importPath).Qualifier}
}

// hasPlainModule reports whether the module is valid, has a path, and replaces no other module. A replacement renames imports.
func (e *evaluation) hasPlainModule() bool {
	if e.module == nil || e.module.QualifiedModule() == "" {
		return false
	}
	for _, dependency := range e.module.Deps {
		if dependency.ReplaceWith != "" {
			return false
		}
	}
	_, err := e.files.Stat(path.Join(e.files.root, "cue.mod/local-module.cue"))
	return errors.Is(err, fs.ErrNotExist)
}

func loadWhole(config load.Config) *build.Instance {
	instance := load.Instances([]string{"."}, &config)[0]
	if _, none := errors.AsType[*load.NoFilesError](instance.Err); none && config.Package == "" {
		return loadUnpackaged(config)
	}
	return instance
}

// loadUnpackaged loads the CUE files that have no package clause.
// It lists them first, since CUE follows their imports only if it is given the files by name.
func loadUnpackaged(config load.Config) *build.Instance {
	listing := config
	listing.Package, listing.SkipImports = "_", true
	instance := load.Instances([]string{"."}, &listing)[0]
	if instance.Err != nil {
		return instance
	}
	var names []string
	for _, file := range instance.BuildFiles {
		names = append(names, file.Filename)
	}
	return load.Instances(names, &config)[0]
}
