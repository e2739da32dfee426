package cuepkg

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/mod/modfile"
)

// importer makes the packages under cue.mod/gen, pkg and usr importable.
// CUE 0.17 cannot load them from an fs.FS, so their imports are rewritten to name folders of the main module.
type importer struct {
	files moduleFS
	// module is nil if its file is invalid.
	module *modfile.File
}

// parse is load.Config's ParseFile hook. It rewrites the imports of packages under cue.mod.
func (i importer) parse(name string, src any, config parser.Config) (*ast.File, error) {
	file, err := parser.ParseFile(name, src, config)
	if err != nil || i.module == nil || name == path.Join("/", i.files.importsFileName()) {
		return file, err
	}
	for spec := range file.ImportSpecs() {
		written, _ := strconv.Unquote(spec.Path.Value) // cannot fail: the parser has checked the quotes
		target := ast.ParseImportPath(written)
		// A package may be spread over cue.mod/gen, pkg and usr. CUE merges the three only if the import names gen.
		folders := i.foldersWith(target.Path)
		if len(folders) == 0 {
			continue
		}
		if len(folders) > 1 && folders[0] != "gen" {
			return nil, cueerrors.Newf(spec.Pos(), "%s is in both cue.mod/pkg and cue.mod/usr; move the first to cue.mod/gen", written)
		}
		target.Path, target.Version = path.Join(i.module.ModuleRootPath(), "cue.mod", folders[0], target.Path), ""
		spec.Path.Value = strconv.Quote(target.String())
	}
	return file, nil
}

// foldersWith returns which of gen, pkg and usr under cue.mod contain the package.
func (i importer) foldersWith(importPath string) []string {
	var folders []string
	for _, folder := range vendorFolders() {
		if i.has(path.Join(i.files.root, "cue.mod", folder), importPath) {
			folders = append(folders, folder)
		}
	}
	return folders
}

func vendorFolders() []string { return []string{"gen", "pkg", "usr"} }

// has reports whether a folder under cue.mod contains the package.
func (i importer) has(folder, importPath string) bool {
	name := path.Join(folder, importPath)
	// Most modules lack the folder. The worker knows that without a request.
	if _, err := i.files.view.Stat(folder); errors.Is(err, fs.ErrNotExist) && !strings.HasPrefix(name+"/", i.files.mount()+"/") {
		return false
	}
	stat, err := i.files.Stat(name)
	return err == nil && stat.IsDir()
}

// addedPrefix matches what parse adds to an import path, so that messages can drop it.
var addedPrefix = regexp.MustCompile(`[^\s"]+/cue\.mod/(gen|pkg|usr)/`)
