package diskcache

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// put writes a file of size MiB, and dates its entry's last use some hours back.
func put(t *testing.T, entry, file string, size, hours int) string {
	t.Helper()
	file = filepath.Join(entry, file)
	must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, make([]byte, size*MiB), 0o600))
	must(t, os.Chtimes(entry, time.Time{}, time.Now().Add(-time.Duration(hours)*time.Hour)))
	return entry
}

func held(t *testing.T, f Folder, path string) *Entry {
	t.Helper()
	e := f.Entry(path)
	must(t, e.Hold())
	t.Cleanup(e.Release)
	return e
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestEveryKindIsEvictedInOrderOfUse(t *testing.T) {
	f := Folder{Dir: filepath.Join(t.TempDir(), "[odd]")}
	module := put(t, f.Path(CUEModules, "m"), "extract/file", 1, 5)
	must(t, os.Chmod(filepath.Join(module, "extract"), 0o500))
	read := put(t, f.Path(Charts, "read"), "", 1, 9)
	_, err := ReadFile(read)
	must(t, err)
	oldestFirst := []string{
		put(t, filepath.Join(f.Dir, "tofu", "plugins"), "provider", 1, 8),
		put(t, f.Path(Renders, "r"), "", 1, 7),
		put(t, f.Path(Clones, "c"), "pack", 1, 6),
		module,
		put(t, filepath.Join(f.Path(LFS, "c"), strings.Repeat("a", 64)), "", 1, 4),
		put(t, f.Path(Providers, "p"), "program", 1, 3),
		read,
	}
	for gone := range oldestFirst {
		f.Limit = int64(len(oldestFirst)-gone) * MiB
		f.Trim()
		kept := slices.DeleteFunc(slices.Clone(oldestFirst), func(path string) bool { return !exists(path) })
		if !slices.Equal(kept, oldestFirst[gone:]) {
			t.Fatalf("with %d MiB, kept %v", f.Limit/MiB, kept)
		}
	}
}

func TestWhatIsHeldOrNotOursStays(t *testing.T) {
	f := Folder{Dir: t.TempDir(), Limit: 1}
	clone := put(t, f.Path(Clones, "c"), "pack", 1, 9)
	foreign := put(t, filepath.Join(f.Dir, "git", "project"), "work", 1, 9)
	first, second := held(t, f, clone), held(t, f, clone)
	first.Discard()
	f.Trim()
	if !exists(clone) {
		t.Fatal("an entry that is held was evicted")
	}
	second.Release()
	f.Trim()
	if exists(clone) || !exists(foreign) {
		t.Errorf("the idle entry exists: %v; the user's folder exists: %v", exists(clone), exists(foreign))
	}
}

func TestReadersAndEvictorsRace(t *testing.T) {
	f := Folder{Dir: t.TempDir(), Limit: 1}
	var all sync.WaitGroup
	for i := range 4 {
		all.Go(func() {
			for range 200 {
				e := f.Entry(f.Path(Clones, "c"))
				file := filepath.Join(e.Path(), string(rune('a'+i)))
				err := errors.Join(e.Hold(), os.WriteFile(file, []byte("content"), 0o600))
				f.Trim()
				if err != nil || !exists(file) {
					t.Errorf("a held entry was broken: %v", err)
				}
				e.Release()
				f.Trim()
			}
		})
	}
	all.Wait()
}

func TestHoldRetriesOnlyWhatCanPass(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "link")
	must(t, os.Symlink(filepath.Join(dir, "missing"), link))
	for path, want := range map[string]bool{filepath.Join(dir, "evicted"): true, dir: true, link: false} {
		if got := lostRace(&os.PathError{Op: "mkdir", Path: path, Err: os.ErrExist}); got != want {
			t.Errorf("lostRace(%s) = %v, want %v", path, got, want)
		}
	}
	f := Folder{Dir: link}
	if err := f.Entry(f.Path(Clones, "c")).Hold(); !errors.Is(err, os.ErrExist) {
		t.Errorf("a cache behind a broken link gave %v", err)
	}
}

// grow writes some MiB to an entry through its meter.
func grow(t *testing.T, e *Entry, size int) error {
	t.Helper()
	file, err := os.CreateTemp(e.Path(), "")
	must(t, err)
	_, err = io.Copy(file, e.Meter(bytes.NewReader(make([]byte, size*MiB-1))))
	must(t, file.Close())
	if err != nil {
		must(t, os.Remove(file.Name()))
	}
	return err
}

func TestGrowthEvictsAndLeavesOthersTheirShare(t *testing.T) {
	f := Folder{Dir: t.TempDir(), Limit: 16 * MiB}
	idle := put(t, f.Path(Charts, "idle"), "", 4, 1)
	greedy, modest := held(t, f, f.Path(Clones, "greedy")), held(t, f, f.Path(Clones, "modest"))
	refused := func(err error, want Shortage) {
		t.Helper()
		if full, ok := errors.AsType[*FullError](err); !ok || full.Shortage != want || !strings.Contains(err.Error(), "16 MiB") {
			t.Errorf("got %v, want shortage %d", err, want)
		}
	}
	must(t, grow(t, greedy, 15))
	if exists(idle) {
		t.Error("nothing was evicted")
	}
	refused(grow(t, greedy, 2), TooLarge)
	must(t, grow(t, modest, 2))
	refused(grow(t, modest, 2), InUse)
	must(t, grow(t, modest, 1)) // an ordinary commit
	refused(f.WriteFile(idle, make([]byte, 4*MiB)), InUse)
	greedy.Release()
	must(t, grow(t, modest, 8))
}

func TestSweepSparesWhatIsBeingWritten(t *testing.T) {
	f := Folder{Dir: t.TempDir()}
	clone := held(t, f, put(t, f.Path(Clones, "c"), "objects/pack/tmp_pack_1", 1, 0))
	unlock, err := clone.Lock(t.Context())
	must(t, err)
	work, err := f.Scratch()
	must(t, err)
	unfinished := filepath.Join(f.Dir, "charts", "."+strings.Repeat("a", 64))
	busy := []string{filepath.Join(clone.Path(), "objects/pack/tmp_pack_1"), work.Path(), put(t, unfinished+"1", "", 1, 0)}
	f.Sweep()
	for _, path := range busy {
		if !exists(path) {
			t.Errorf("%s was removed", path)
		}
	}
	unlock()
	work.Release()
	put(t, busy[2], "", 1, 1)
	index := put(t, filepath.Join(clone.Path(), "objects/pack/pack-1.idx"), "", 0, 0)
	evicted := put(t, filepath.Join(f.Dir, "git", evictedPrefix+"1"), "pack", 1, 0)
	f.Sweep()
	for _, path := range append(busy, index, evicted) {
		if exists(path) {
			t.Errorf("%s is left", path)
		}
	}
}
