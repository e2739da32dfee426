package cuepkg

import (
	"sync"

	"cuelang.org/go/mod/modfile"

	"github.com/reconciler/reconciler/internal/base/digest"
)

// moduleCache holds the module file that was parsed last, since checking one against its schema costs as much as a small package.
type moduleCache struct {
	mu     sync.Mutex // CUE parses files in parallel
	text   digest.Sum
	parsed *modfile.File
}

// get returns the parsed module file, which must not be modified. It returns nil for an invalid one, which CUE reports.
func (c *moduleCache) get(files moduleFS) *modfile.File {
	text, err := files.ReadFile(files.moduleFile())
	if err != nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if sum := digest.Of(text); sum != c.text {
		c.text = sum
		c.parsed, _ = modfile.FixLegacy(text, files.moduleFile())
	}
	return c.parsed
}
