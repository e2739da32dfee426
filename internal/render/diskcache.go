package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/diskcache"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/env"
)

// diskCache stores one root's render results in a file, so that the next command can reuse them.
// It holds only results that have no secrets. A file that is damaged, or that another build of this program wrote, counts as empty.
type diskCache struct {
	folder      diskcache.Folder
	file, build string
	earlier     map[digest.Sum][]storedResult

	mu    sync.Mutex
	used  map[digest.Sum][]storedResult
	added bool
}

type storedResult struct {
	// Objects holds the bytes of each object.Packed.
	Objects   [][]byte
	Positions []object.Position
	Findings  finding.List
	Digest    string
	Inputs    env.Inputs
}

// diskKey returns the key of a result on disk.
// It includes how file names are shown, since stored results contain those names, and they depend on the path that the user typed.
func diskKey(key slotKey, c call) digest.Sum {
	key.app = c.app()
	if c.Snapshot != nil {
		key.repo = c.Snapshot.Label("file")
	}
	return digest.Of(fmt.Sprintf("%q", key))
}

// UseDisk loads the results that an earlier command saved in dir for the same root. Call Save at the end.
func (c *Cache) UseDisk(dir, root string) {
	program, _ := os.Executable() // on an error, Stat fails too
	info, err := os.Stat(program)
	if err != nil {
		return
	}
	folder := diskcache.Folder{Dir: dir}
	c.disk = &diskCache{folder: folder, file: folder.Path(diskcache.Renders, root), build: fmt.Sprint(info.Size(), info.ModTime().UnixNano()), used: map[digest.Sum][]storedResult{}}
	content, _ := diskcache.ReadFile(c.disk.file)
	if len(content) > sha256.Size && bytes.Equal(content[:sha256.Size], c.disk.checksum(content[sha256.Size:])) {
		_ = gob.NewDecoder(bytes.NewReader(content[sha256.Size:])).Decode(&c.disk.earlier) // a result that fails to decode is rendered again
	}
}

func (d *diskCache) checksum(content []byte) []byte {
	sum := sha256.New()
	sum.Write([]byte(d.build))
	sum.Write(content)
	return sum.Sum(nil)
}

// Save writes the results that were used to disk. It ignores errors, which only slow down the next command.
func (c *Cache) Save() {
	d := c.disk
	if d == nil || !d.added {
		return
	}
	var content bytes.Buffer
	if gob.NewEncoder(&content).Encode(d.used) == nil {
		_ = d.folder.WriteFile(d.file, append(d.checksum(content.Bytes()), content.Bytes()...))
	}
}

// find returns a stored result that is still valid, or nil.
// The disk holds the line on which each object starts, but not the lines of its fields. So asking for a field's position calls rerender.
func (d *diskCache) find(key digest.Sum, isValid func(*Result) bool, rerender func() *Result) *Result {
	for _, s := range d.earlier[key] {
		result := &Result{Digest: s.Digest, Inputs: s.Inputs}
		if !isValid(result) {
			continue
		}
		result.Findings = s.Findings
		rerender = sync.OnceValue(rerender)
		objects := make([]object.Packed, len(s.Objects))
		for i, content := range s.Objects {
			objects[i] = object.Packed{Content: content, Origin: storedOrigin{s.Positions[i], i, rerender}}
		}
		result.Packed = object.NewList(object.Site{}, objects)
		d.keep(key, s, false)
		return result
	}
	return nil
}

func (d *diskCache) add(key digest.Sum, result *Result) {
	s := storedResult{Findings: result.Findings, Digest: result.Digest, Inputs: result.Inputs}
	for _, o := range result.Packed.Packed() {
		s.Objects = append(s.Objects, o.Content)
		s.Positions = append(s.Positions, o.Origin.Locate(nil))
	}
	d.keep(key, s, true)
}

func (d *diskCache) keep(key digest.Sum, s storedResult, isNew bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.used[key] = append(slices.Clip(d.used[key]), s)
	d.added = d.added || isNew
}

type storedOrigin struct {
	start    object.Position
	index    int
	rerender func() *Result
}

func (o storedOrigin) Locate(path object.Path) object.Position {
	if len(path) > 0 {
		if objects := o.rerender().Packed.Packed(); o.index < len(objects) {
			return objects[o.index].Origin.Locate(path)
		}
	}
	return o.start
}
