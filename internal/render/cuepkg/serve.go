package cuepkg

import (
	"path"
	"slices"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/render/env"
	"github.com/reconciler/reconciler/internal/source"
)

// Request is what a worker sends to the parent process. If Repeat is empty, it asks for File.
type Request struct {
	File env.FileRequest
	// Repeat lists the reads of an earlier evaluation.
	Repeat []read
}

// Response is the parent process's reply to a Request.
type Response struct {
	File env.FileResponse
	// Unchanged says that every repeated read had the same result.
	Unchanged bool
}

// read is a request, with the digest of its response.
type read struct {
	Request  env.FileRequest
	Response digest.Sum
}

// serve answers a worker's request. It repeats reads only up to the first that differs.
// Loading the imports anew would make those reads too, so the render depends on no other file.
func serve(e *env.Env, request Request) Response {
	if len(request.Repeat) == 0 {
		return Response{File: e.ServeFile(request.File)}
	}
	differs := func(r read) bool { return e.ServeFile(r.Request).Digest() != r.Response }
	return Response{Unchanged: !slices.ContainsFunc(request.Repeat, differs)}
}

// prefetch makes the reads with which CUE starts to load any package, since each request of a worker costs two context switches.
// The errors are in the responses.
func prefetch(e *env.Env, root, dir string) []env.FileExchange {
	const enough = 1 << 20
	recorder := &env.Recorder{Next: e.ServeFile}
	view := env.NewFiles(recorder.Send)
	_, _ = view.Stat(dir)
	_, _ = view.Stat(path.Join(root, "cue.mod"))
	_, _ = view.ReadFile(path.Join(root, "cue.mod/module.cue"))
	_, _ = view.Stat(path.Join(root, "cue.mod/local-module.cue"))
	for _, folder := range vendorFolders() {
		_, _ = view.Stat(path.Join(root, "cue.mod", folder))
	}
	for below := dir; below != root; below = path.Dir(below) {
		_, _ = view.Stat(path.Join(below, "cue.mod"))
		_, _ = view.Stat(path.Join(below, "cue.mod/module.cue"))
		_, _ = view.ReadDirExt(path.Dir(below), ".cue")
	}
	entries, _ := view.ReadDir(dir)
	size := 0
	for _, entry := range entries {
		if entry.Type == source.File && path.Ext(entry.Name) == ".cue" && size < enough {
			content, _ := view.ReadFile(path.Join(dir, entry.Name))
			size += len(content)
		}
	}
	return recorder.Exchanges()
}
