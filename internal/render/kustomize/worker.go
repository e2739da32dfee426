package kustomize

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/reconciler/reconciler/internal/render/env"
)

// Input tells Evaluate which folder to build, and with which flags.
type Input struct {
	Dir   string
	Flags env.BuildOptions
	// OwnSchema says that a kustomization sets openapi.
	OwnSchema bool
	// Response holds what kustomize reads first, which saves the worker from asking for it.
	Response
}

// Outcome is the objects that kustomize built, or its error.
type Outcome struct {
	Resources []built
	Failure   string
}

type built struct {
	_          struct{} `cbor:",toarray"`
	Kind, Name string
	// Origin is the object's file. The worker sets it, relative to the kustomization, only if origin annotations are on.
	Origin string
	// Either JSON or Failure is set.
	JSON    []byte
	Failure string
}

// Evaluate runs kustomize in a worker.
func Evaluate(input Input, send func(Request) Response) (out Outcome) {
	options := krusty.MakeDefaultOptions()
	options.AddManagedbyLabel = input.Flags.ManagedByLabel
	if input.Flags.Unrestricted {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	// The OpenAPI schema is process-wide, and must not leak into the worker's other builds.
	if input.OwnSchema {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	// Kustomize panics on some malformed input, and the panic's text is then the only message.
	defer func() {
		if cause := recover(); cause != nil {
			out = Outcome{Failure: fmt.Sprint(cause)}
		}
	}()
	files := &remoteFS{send: send, known: map[string]Entry{}, sent: map[string]Content{}}
	files.take(input.Response)
	resources, err := krusty.MakeKustomizer(options).Run(files, input.Dir)
	if err != nil {
		return Outcome{Failure: err.Error()}
	}
	for _, r := range resources.Resources() {
		out.Resources = append(out.Resources, export(r))
	}
	return out
}

func export(r *resource.Resource) built {
	b := built{Kind: r.GetKind(), Name: r.GetName()}
	if origin, _ := r.GetOrigin(); origin != nil { // without an origin, messages point at the kustomization
		b.Origin = origin.Path + origin.ConfiguredIn
	}
	var content any
	err := r.YNode().Decode(&content) // r.MarshalJSON is slower, as it goes through YAML text
	if err == nil {
		b.JSON, err = json.Marshal(content)
	}
	if err != nil {
		b.Failure = err.Error()
	}
	return b
}

// remoteFS is kustomize's file system. It forwards reads to the parent process.
type remoteFS struct {
	send  func(Request) Response
	known map[string]Entry
	// sent holds the prefetched files that kustomize has not read yet.
	sent map[string]Content
}

func (r *remoteFS) take(response Response) {
	for _, entry := range response.Entries {
		r.known[entry.Name] = entry
	}
	for _, file := range response.Files {
		r.sent[file.Name] = file
	}
}

func (r *remoteFS) stat(name string) Entry {
	name = path.Clean(name)
	if _, known := r.known[name]; !known {
		r.take(r.send(Request{Name: name}))
	}
	return r.known[name]
}

func (r *remoteFS) IsDir(name string) bool  { return r.stat(name).IsDir }
func (r *remoteFS) Exists(name string) bool { return r.stat(name).Resolved != "" }

func (r *remoteFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	switch entry := r.stat(name); {
	case entry.Resolved == "":
		return "", "", errors.New(entry.Failure)
	case entry.IsDir:
		return filesys.ConfirmedDir(entry.Resolved), "", nil
	default:
		return filesys.ConfirmedDir(path.Dir(entry.Resolved)), path.Base(entry.Resolved), nil
	}
}

func (r *remoteFS) ReadFile(name string) ([]byte, error) {
	if _, sent := r.sent[name]; !sent {
		r.take(r.send(Request{Name: name, Read: true}))
	}
	file := r.sent[name]
	delete(r.sent, name) // make a second read go to the parent process, which counts every read against the size limit
	if file.Failure != "" {
		return nil, errors.New(file.Failure)
	}
	return file.Text, nil
}

// The remaining methods only complete filesys.FileSystem. A build without plugins calls none of them.

func (*remoteFS) Create(string) (filesys.File, error)  { return nil, fs.ErrPermission }
func (*remoteFS) Mkdir(string) error                   { return fs.ErrPermission }
func (*remoteFS) MkdirAll(string) error                { return fs.ErrPermission }
func (*remoteFS) RemoveAll(string) error               { return fs.ErrPermission }
func (*remoteFS) WriteFile(string, []byte) error       { return fs.ErrPermission }
func (*remoteFS) Open(string) (filesys.File, error)    { return nil, errors.ErrUnsupported }
func (*remoteFS) ReadDir(string) ([]string, error)     { return nil, errors.ErrUnsupported }
func (*remoteFS) Glob(string) ([]string, error)        { return nil, errors.ErrUnsupported }
func (*remoteFS) Walk(string, filepath.WalkFunc) error { return errors.ErrUnsupported }
