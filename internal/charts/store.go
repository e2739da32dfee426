package charts

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// stored returns an archive from the cache folder, or downloads it and keeps it there.
// A file starts with the digest of the rest, so that a damaged one is fetched again.
func stored(folder, key string, download func() ([]byte, error)) ([]byte, error) {
	if folder == "" {
		return download()
	}
	file := filepath.Join(folder, "charts", digest([]byte(key)))
	kept, _ := os.ReadFile(file) // a cache may vanish
	if sum, content, _ := bytes.Cut(kept, []byte("\n")); string(sum) == digest(content) {
		return content, nil
	}
	content, err := download()
	if err == nil && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = maybe.WriteFile(file, append([]byte(digest(content)+"\n"), content...), 0o600) // a full or read-only disk only costs a download
	}
	return content, err
}
