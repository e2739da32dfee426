package kustomize

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/reconciler/reconciler/internal/source"
)

// mount is the repository's path in the file system that kustomize sees.
// If it were "/", a path that climbs out of the repository would resolve to a file inside it.
const mount = "/repo"

// Kustomize's run time is quadratic in the number of objects.
// So a build's time limit is multiplied by its number of objects divided by objectsPerLimit, but at most by maxTimeFactor.
const objectsPerLimit, maxTimeFactor = 500, 10

// maxPrefetched is the size at which a response takes no more files.
const maxPrefetched = 1 << 20

// Request is what a worker sends to the parent process to stat a path or, if Read is set, to read a file.
type Request struct {
	Name string
	Read bool
}

// Response is the parent process's reply to a Request.
type Response struct {
	// Entries describes the requested path, and the paths that kustomize will request next.
	Entries []Entry
	// Files holds the requested file, if any. For a kustomization it also holds the resource files listed in it, to save requests.
	Files []Content
	// Objects counts the objects in the resource files read so far.
	Objects int
}

// Content is a file as kustomize gets it, or the error of reading it.
type Content struct {
	_             struct{} `cbor:",toarray"`
	Name, Failure string
	Text          []byte
}

// TimeFactor returns the factor by which the worker's time limit is raised for a large build.
func (response Response) TimeFactor() int {
	return min(max(response.Objects/objectsPerLimit, 1), maxTimeFactor)
}

// Entry is the result of a stat: Resolved is the path with symlinks resolved, or Failure is the error.
type Entry struct {
	_                       struct{} `cbor:",toarray"`
	Name, Resolved, Failure string
	IsDir                   bool
}

// inRepository turns a path in kustomize's file system into a path in the repository.
func inRepository(name string) string {
	relative, err := filepath.Rel(mount, name)
	if err != nil {
		return ".."
	}
	return filepath.ToSlash(relative)
}

// serve handles a worker's request. It prefetches entries and files, since each request costs a context switch.
func (b *build) serve(request Request) (response Response) {
	if request.Read {
		response.Files = b.withResources(b.content(request.Name))
	} else {
		requested := b.entry(inRepository(request.Name))
		requested.Name = request.Name // answer under the requested name, which may be a path above /repo
		response.Entries = []Entry{requested}
	}
	for _, name := range b.paths.prefetch {
		response.Entries = append(response.Entries, b.describe(name)...)
	}
	b.paths.prefetch = nil
	response.Objects = b.objects
	return response
}

// firstReads returns what kustomize reads before it transforms anything: the top kustomization, that one's first base, and so on down.
func (b *build) firstReads() Response {
	all := Response{Entries: b.describe(b.dir)}
	var visited []string
	for dir, size := b.dir, 0; dir != "" && size < maxPrefetched && !b.findings.Failed() && b.needs == b.mode; dir = b.firstBase {
		// Kustomize refuses a base that contains a folder on the way to it, without reading it.
		isCycle := dir == "." && visited != nil || slices.ContainsFunc(visited, func(v string) bool { return strings.HasPrefix(v+"/", dir+"/") })
		file, plain := b.plainKustomization(dir)
		if isCycle || !plain {
			break
		}
		visited = append(visited, dir)
		b.firstBase = ""
		response := b.serve(Request{Name: file, Read: true})
		all.Entries = append(all.Entries, response.Entries...)
		all.Files = append(all.Files, response.Files...)
		all.Objects = response.Objects
		for _, content := range response.Files {
			size += len(content.Text)
		}
	}
	return all
}

// plainKustomization returns kustomize's path for a folder's kustomization. ok says that there is just one, and that it is no symlink.
func (b *build) plainKustomization(dir string) (name string, ok bool) {
	files := slices.DeleteFunc(b.describe(dir)[1:], func(e Entry) bool { return e.Resolved == "" })
	if len(files) != 1 {
		return "", false
	}
	return files[0].Name, files[0].Resolved == files[0].Name && !files[0].IsDir
}

// noteFirstBase sets firstBase for the kustomization in dir.
func (b *build) noteFirstBase(dir string, resources []string) {
	for _, name := range resources {
		if resolved, kind, err := b.view.Stat(path.Join(dir, name)); err == nil && kind == source.Dir {
			b.firstBase = resolved
			return
		}
	}
}

func (b *build) content(name string) Content {
	text, err := b.readFile(inRepository(name))
	if err != nil {
		return Content{Name: name, Failure: err.Error()}
	}
	return Content{Name: name, Text: text}
}

// withResources returns the requested file, followed by up to about 1 MiB of the resource files that kustomize will read next.
func (b *build) withResources(requested Content) []Content {
	all, size := []Content{requested}, 0
	for _, name := range b.paths.prefetch {
		resolved, kind, err := b.view.Stat(name)
		if err == nil && kind == source.File && b.paths.roles[resolved] == asResource && size < maxPrefetched && !b.findings.Failed() {
			all = append(all, b.content(path.Join(mount, resolved)))
			size += len(all[len(all)-1].Text)
		}
	}
	return all
}

// describe stats a path. For a folder it also stats each possible name of a kustomization file, which kustomize will ask for next.
func (b *build) describe(name string) []Entry {
	entries := []Entry{b.entry(name)}
	if entries[0].IsDir {
		for _, file := range konfig.RecognizedKustomizationFileNames() {
			entries = append(entries, b.entry(path.Join(name, file)))
		}
	}
	return entries
}

func (b *build) entry(name string) Entry {
	resolved, kind, err := b.view.Stat(name)
	if err != nil {
		return Entry{Name: path.Join(mount, name), Failure: err.Error()}
	}
	return Entry{Name: path.Join(mount, name), Resolved: path.Join(mount, resolved), IsDir: kind == source.Dir}
}

// relabel replaces the internal paths in a kustomize error, such as /repo/base, with the paths that the user knows.
func (b *build) relabel(message string) string {
	for i, view := range slices.Backward(b.view.remotes) {
		message = strings.ReplaceAll(message, fmt.Sprint(mount, "/", remotes, i), view.Label("."))
	}
	top := strings.TrimSuffix(b.view.Label("x"), "x")
	return strings.NewReplacer(mount+"/", top, mount, b.view.Label(".")).Replace(message)
}
