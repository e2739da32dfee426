package tofu

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/hashicorp/terraform-exec/tfexec"
)

const (
	lockFile = ".terraform.lock.hcl"
	// packages matches HOST/PUBLISHER/NAME/VERSION/PLATFORM, in an installation and in the plugin cache alike.
	packages = "*/*/*/*/*"
)

// Provider is one version of a provider.
type Provider struct{ Source, Version string }

// LocalName is what configurations call the provider.
const LocalName = "p"

func (p Provider) requirement() File {
	return File{"terraform": File{"required_providers": File{LocalName: File{"source": p.Source, "version": p.Version}}}}
}

// installation is a folder in which OpenTofu was initialised for a provider, so that no later run needs to be.
type installation string

func (i installation) path(name string) string { return filepath.Join(string(i), name) }

// files follows the links into the plugin cache.
func (i installation) files() []string {
	files, _ := fs.Glob(os.DirFS(i.path("providers")), packages+"/*") // the pattern is valid
	return files
}

// seal is a comment that holds while the lock file is whole, and the provider's files keep their sizes.
func (i installation) seal(lock []byte) []byte {
	providers, sum := os.DirFS(i.path("providers")), sha256.New()
	sum.Write(lock)
	for _, file := range i.files() {
		if info, err := fs.Stat(providers, file); err == nil {
			fmt.Fprintln(sum, file, info.Size())
		}
	}
	return fmt.Appendf(nil, "# %x", sum.Sum(nil))
}

// lock returns the lock file, or nil if the installation is incomplete or damaged.
func (i installation) lock() []byte {
	content, _ := os.ReadFile(i.path(lockFile)) // no seal fits nothing
	if seal, lock, _ := bytes.Cut(content, []byte("\n")); bytes.Equal(seal, i.seal(lock)) && len(i.files()) > 0 {
		return lock
	}
	return nil
}

// install returns a sound installation, and its lock file.
func (t *Tool) install(ctx context.Context, p Provider) (installation, []byte, error) {
	dir, err := filepath.Abs(filepath.Join(t.CacheDir, "tofu", "installed", fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, p)))))
	if err != nil {
		return "", nil, err
	}
	i := installation(dir)
	if lock := i.lock(); lock != nil {
		return i, lock, nil
	}
	lock, err, _ := t.installing.Do(dir, func() (any, error) { return t.download(ctx, p, i) })
	return i, lock.([]byte), err
}

func (t *Tool) download(ctx context.Context, p Provider, i installation) ([]byte, error) {
	w, err := t.Open(nil)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := os.MkdirAll(string(i), 0o700); err != nil {
		return nil, err
	}
	turn := flock.New(string(i) + ".lock")
	if err := turn.Lock(); err != nil {
		return nil, err
	}
	defer turn.Close()
	if lock := i.lock(); lock != nil { // another process had the turn
		return lock, nil
	}
	t.discard(i)
	w.env["TF_DATA_DIR"] = string(i)
	if err := w.Write("provider.tf.json", p.requirement()); err != nil {
		return nil, err
	}
	if err := w.Init(ctx, Credentials{}, tfexec.Backend(false)); err != nil {
		return nil, fmt.Errorf("install %s %s: %w", p.Source, p.Version, err)
	}
	lock, err := os.ReadFile(w.Path(lockFile))
	if err != nil {
		return nil, err
	}
	return lock, os.WriteFile(i.path(lockFile), fmt.Appendf(nil, "%s\n%s", i.seal(lock), lock), 0o600)
}

// discard removes what a damaged installation links to, or OpenTofu would take it again. What stays makes init fail, or is sound.
func (t *Tool) discard(i installation) {
	linked, _ := fs.Glob(os.DirFS(i.path("providers")), packages) // the pattern is valid
	for _, name := range linked {
		_ = os.RemoveAll(filepath.Join(t.CacheDir, "tofu", "plugins", name))
	}
	_ = os.RemoveAll(i.path("providers"))
}
