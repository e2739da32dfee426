package env

import (
	"errors"
	"io/fs"

	"github.com/reconciler/reconciler/internal/base/isolate"
	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/source"
)

// Evaluate runs evaluate in a worker process, within the configured limits on time and memory. serve answers the worker's requests.
// If the worker fails, Evaluate returns an error finding at the given position.
func Evaluate[In, Out, Q, A any](e *Env, at object.Position, evaluate isolate.Evaluator[In, Out, Q, A], in In, serve func(Q) A) (Out, finding.List) {
	out, err := isolate.Run(e.ctx, e.Tools().Workers, evaluate, in, serve)
	if err == nil {
		return out, nil
	}
	if _, exceeded := errors.AsType[isolate.LimitError](err); !exceeded {
		e.MarkTransient()
	}
	return out, finding.List{finding.At(at, "%v", err)}
}

// FileRequest is what a worker sends to the parent process to call a method of Files.
type FileRequest struct {
	_    struct{} `cbor:",toarray"`
	Op   fileOp
	Name string
	// Ext is the extension for ReadDirExt.
	Ext string
}

type fileOp int

const (
	label fileOp = iota
	stat
	readFile
	readDir
	readDirExt
	readSoFar
	firstError
)

// FileResponse is the parent process's reply to a FileRequest.
type FileResponse struct {
	_       struct{} `cbor:",toarray"`
	Label   string
	Names   []string
	Type    source.Type
	Content []byte
	Entries []source.Entry
	Error   *pathError
}

// pathError is an fs.PathError that can be sent to a worker.
// Its flags let errors.Is still match fs.ErrNotExist and source.ErrOutside there.
type pathError struct {
	Op, Path, Cause   string
	NotExist, Outside bool
}

func encodeError(err error) *pathError {
	failed, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return nil
	}
	return &pathError{failed.Op, failed.Path, failed.Err.Error(), errors.Is(err, fs.ErrNotExist), errors.Is(err, source.ErrOutside)}
}

func (p *pathError) decode() error {
	switch {
	case p == nil:
		return nil
	case p.NotExist:
		return &fs.PathError{Op: p.Op, Path: p.Path, Err: fs.ErrNotExist}
	case p.Outside:
		return &fs.PathError{Op: p.Op, Path: p.Path, Err: source.ErrOutside}
	}
	return &fs.PathError{Op: p.Op, Path: p.Path, Err: errors.New(p.Cause)}
}

// ServeFile answers a worker's FileRequest from the source's own repository.
func (e *Env) ServeFile(request FileRequest) (r FileResponse) {
	var err error
	switch request.Op {
	case label:
		r.Label = e.View.Label(request.Name)
	case stat:
		_, r.Type, err = e.View.Stat(request.Name)
	case readFile:
		r.Content, err = e.View.ReadFile(request.Name)
	case readDir:
		r.Entries, err = e.View.ReadDir(request.Name)
	case readDirExt:
		r.Entries, err = e.View.ReadDirExt(request.Name, request.Ext)
	case readSoFar:
		r.Names = e.View.Inputs().Files()
	case firstError:
		if errs := e.View.ReadErrors(); len(errs) > 0 {
			err = errs[0]
		}
	}
	r.Error = encodeError(err)
	return r
}

// Files lets a worker process read the source's repository, by asking the parent process for each file.
type Files struct {
	send  func(FileRequest) FileResponse
	cache memo.Map[FileRequest, FileResponse] // CUE repeats most requests
}

// NewFiles returns a Files that sends its requests to Env.ServeFile through send.
func NewFiles(send func(FileRequest) FileResponse) *Files { return &Files{send: send} }

// Preload adds responses that the parent process has sent without being asked.
func (f *Files) Preload(exchanges []FileExchange) {
	for _, exchange := range exchanges {
		f.cache.Get(exchange.Request, func() FileResponse { return exchange.Response })
	}
}

// Send returns the response to a request, and asks for it only once.
func (f *Files) Send(request FileRequest) FileResponse {
	return f.cache.Get(request, func() FileResponse { return f.send(request) })
}

func (f *Files) get(op fileOp, name string) FileResponse {
	return f.Send(FileRequest{Op: op, Name: name})
}

// Label returns the name by which messages refer to a file.
func (f *Files) Label(name string) string { return f.get(label, name).Label }

// Stat returns a file's type, following symlinks.
func (f *Files) Stat(name string) (source.Type, error) {
	r := f.get(stat, name)
	return r.Type, r.Error.decode()
}

// ReadFile returns a file's content, which must not be modified.
func (f *Files) ReadFile(name string) ([]byte, error) {
	r := f.get(readFile, name)
	return r.Content, r.Error.decode()
}

// ReadDir returns a folder's entries, sorted by name. They must not be modified.
func (f *Files) ReadDir(name string) ([]source.Entry, error) {
	r := f.get(readDir, name)
	return r.Entries, r.Error.decode()
}

// ReadDirExt is ReadDir for the entries with one extension, such as ".cue".
func (f *Files) ReadDirExt(name, ext string) ([]source.Entry, error) {
	r := f.Send(FileRequest{Op: readDirExt, Name: name, Ext: ext})
	return r.Entries, r.Error.decode()
}

// ReadSoFar lists the files that the render has read.
func (f *Files) ReadSoFar() []string { return f.send(FileRequest{Op: readSoFar}).Names }

// FirstError returns the first read that failed for a reason other than a missing file.
func (f *Files) FirstError() error { return f.send(FileRequest{Op: firstError}).Error.decode() }
