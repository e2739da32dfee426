package gitpack

import (
	"bytes"
	"compress/zlib"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/reconciler/reconciler/test/testenv/gitserver"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func usualRules() Rules {
	return Rules{MaxObjectSize: MaxObjectSize, Meter: func(r io.Reader) io.Reader { return r }}
}

// gitPack returns the pack that Git makes for some revisions, one a line.
func gitPack(t *testing.T, repo *gitserver.Repo, revisions string, flags ...string) *bytes.Reader {
	t.Helper()
	cmd := exec.Command("git", append([]string{"pack-objects", "--revs", "--stdout"}, flags...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = repo.Dir, gitserver.Env(), strings.NewReader(revisions+"\n")
	pack, err := cmd.Output()
	must(t, err)
	return bytes.NewReader(pack)
}

func filesIn(t testing.TB, s *Store, pattern string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(s.folder, pattern))
	must(t, err)
	return found
}

// checkAgainstGit reads every object of a repository from the store, and has Git verify each pack.
func checkAgainstGit(t *testing.T, repo *gitserver.Repo, s *Store) {
	t.Helper()
	for line := range strings.Lines(repo.Git("rev-list", "--objects", "--all")) {
		hash := plumbing.NewHash(line[:2*hashSize])
		object, err := s.Read(hash, MaxObjectSize)
		must(t, err)
		size, err := s.Size(hash)
		must(t, err)
		if got := plumbing.ComputeHash(object.Type, object.Content); got != hash || size != int64(len(object.Content)) {
			t.Errorf("%s reads as %s, of %d bytes and size %d", hash, got, len(object.Content), size)
		}
	}
	repo.Git(append([]string{"verify-pack"}, filesIn(t, s, "*.idx")...)...)
}

func noise(lines int) string {
	var text strings.Builder
	for range lines {
		text.WriteString(rand.Text() + "\n")
	}
	return text.String()
}

func TestGitsPacksAreReadBack(t *testing.T) {
	repo, text := gitserver.New(t), noise(200)
	for i := range 12 {
		text += noise(3)
		repo.Commit("Next", map[string]string{"a/growing": text, fmt.Sprint("b/", i): text[i*100:]})
	}
	for _, flags := range [][]string{{"--delta-base-offset"}, nil} {
		s := NewStore(t.TempDir())
		must(t, s.Receive(iotest.HalfReader(gitPack(t, repo, "HEAD", flags...)), usualRules()))
		checkAgainstGit(t, repo, s)
		if _, err := s.Read(plumbing.NewHash(repo.Git("rev-parse", "HEAD:b/5")), 100); !errors.Is(err, ErrTooLarge) {
			t.Errorf("a read beyond its limit gives %v", err)
		}
	}
}

func TestThinPacksAreCompletedAndMergedUnderAReader(t *testing.T) {
	repo, text := gitserver.New(t), noise(2000)
	repo.Commit("First", map[string]string{"file": text})
	s := NewStore(t.TempDir())
	must(t, s.Receive(gitPack(t, repo, "HEAD"), usualRules()))

	first, other := plumbing.ComputeHash(plumbing.BlobObject, []byte(text)), NewStore(filepath.Join(s.folder, "../.."))
	var reader sync.WaitGroup
	for range 2*MaxSmallPacks + 1 {
		text += noise(1)
		repo.Commit("Next", map[string]string{"file": text})
		thin := gitPack(t, repo, "HEAD\n^HEAD~", "--thin", "--delta-base-offset")
		reader.Go(func() {
			for range 50 {
				if _, err := other.Read(first, MaxObjectSize); err != nil {
					t.Errorf("a read during a merge: %v", err)
				}
			}
		})
		must(t, s.MergeSmall())
		must(t, s.Receive(thin, usualRules()))
		reader.Wait()
	}
	checkAgainstGit(t, repo, other)
	packs := *s.packs.Load()
	// The merged pack has the first version whole, and one more to shorten the chain of deltas.
	if len(packs) != 2 || packs[0].size > 2*int64(len(text)) || packs[0].size < int64(len(text)) {
		t.Errorf("%d packs, the first of %d bytes, for a file of %d", len(packs), packs[0].size, len(text))
	}
}

func TestARefusedPackLeavesNothing(t *testing.T) {
	repo, text := gitserver.New(t), noise(200)
	repo.Commit("First", map[string]string{"changed": text, "same": "same"})
	repo.Commit("Second", map[string]string{"changed": text + "more"})
	whole, err := io.ReadAll(gitPack(t, repo, "HEAD"))
	must(t, err)
	flipped := slices.Clone(whole)
	flipped[len(flipped)-1]++
	linked, few := usualRules(), usualRules()
	linked.CheckLinks = true
	few.MaxObjects = 3
	for name, c := range map[string]struct {
		pack  io.Reader
		rules Rules
		want  error
	}{
		"a missing base":   {gitPack(t, repo, "HEAD\n^HEAD~", "--thin"), usualRules(), ErrIncomplete},
		"a missing file":   {gitPack(t, repo, "HEAD\n^HEAD~"), linked, ErrIncomplete},
		"too many objects": {bytes.NewReader(whole), few, ErrTooMany},
		"a lost line":      {io.MultiReader(bytes.NewReader(whole[:200]), iotest.ErrReader(os.ErrClosed)), usualRules(), os.ErrClosed},
		"an early end":     {bytes.NewReader(whole[:200]), usualRules(), io.ErrUnexpectedEOF},
		"trailing bytes":   {bytes.NewReader(append(slices.Clone(whole), 0)), usualRules(), errMalformed},
		"a wrong checksum": {bytes.NewReader(flipped), usualRules(), nil},
	} {
		s := NewStore(t.TempDir())
		err := s.Receive(c.pack, c.rules)
		if left := filesIn(t, s, "*"); err == nil || (c.want != nil && !errors.Is(err, c.want)) || len(left) > 0 {
			t.Errorf("%s: got %v, and left %v", name, err, left)
		}
	}
}

// deltaPack returns a pack with a file, and a delta that repeats it. Git would make the larger file the base.
func deltaPack(t testing.TB, baseSize, copies byte) []byte {
	base := bytes.Repeat([]byte("x"), int(baseSize))
	delta := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(baseSize)), uint64(copies)*uint64(baseSize))
	delta = append(delta, bytes.Repeat([]byte{0x90, baseSize}, int(copies))...)
	d, err := NewStore(t.TempDir()).newDraft()
	must(t, err)
	defer d.discard()
	add := func(kind plumbing.ObjectType, content []byte) {
		e := entry{kind: kind, length: int64(len(content)), baseHash: plumbing.ComputeHash(plumbing.BlobObject, base)}
		encoded := bytes.NewBuffer(e.encodeHeader())
		deflater := zlib.NewWriter(encoded)
		_, err := deflater.Write(content)
		must(t, errors.Join(err, deflater.Close(), d.add(plumbing.ZeroHash, encoded)))
	}
	add(plumbing.REFDeltaObject, delta)
	add(plumbing.BlobObject, base)
	_, err = d.seal()
	must(t, err)
	pack, err := os.ReadFile(d.Name())
	must(t, err)
	return pack
}

func TestTheLimitOnAnObjectCoversDeltas(t *testing.T) {
	const baseSize, copies = 200, 10
	for limit, want := range map[int64]error{baseSize - 1: ErrTooLarge, copies*baseSize - 1: ErrTooLarge, copies * baseSize: nil} {
		rules := usualRules()
		rules.MaxObjectSize = limit
		err := NewStore(t.TempDir()).Receive(bytes.NewReader(deltaPack(t, baseSize, copies)), rules)
		if !errors.Is(err, want) {
			t.Errorf("with a limit of %d: got %v, want %v", limit, err, want)
		}
	}
}

// FuzzReceive checks that each object of an accepted pack can be read, and has the ID under which it is indexed.
func FuzzReceive(f *testing.F) {
	pack := deltaPack(f, 20, 3)
	f.Add(pack[packHeaderSize:len(pack)-hashSize], uint8(2))
	f.Fuzz(func(t *testing.T, entries []byte, count uint8) {
		s := NewStore(t.TempDir())
		d, err := s.newDraft()
		must(t, err)
		defer d.discard()
		must(t, d.add(plumbing.ZeroHash, bytes.NewReader(entries)))
		d.objects = slices.Repeat(d.objects, int(count))
		_, err = d.seal()
		must(t, err)
		rules := usualRules()
		rules.MaxObjectSize = 1 << 20
		if s.Receive(d, rules) != nil {
			return
		}
		for _, p := range *s.packs.Load() {
			for _, hash := range p.index.byOffset() {
				object, err := s.Read(hash, MaxObjectSize)
				if err != nil || plumbing.ComputeHash(object.Type, object.Content) != hash {
					t.Errorf("%s reads wrongly: %v", hash, err)
				}
			}
		}
	})
}
