package source

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/go-git/go-git/v5/plumbing"
)

// Inputs lists what a render read through a View: each stat, file read and folder listing, with a fingerprint of its result.
// Each is interned, since many renders read the same base.
type Inputs []unique.Handle[input]

func (in Inputs) all() iter.Seq[input] {
	return func(yield func(input) bool) {
		for _, i := range in {
			if !yield(i.Value()) {
				return
			}
		}
	}
}

func (in Inputs) contains(matches func(input) bool) bool {
	return slices.ContainsFunc(in, func(i unique.Handle[input]) bool { return matches(i.Value()) })
}

type input struct {
	fileOp
	fingerprint string
	// direct is set if the path crosses no symlink or submodule. See Snapshot.isDirect.
	direct bool
}

// ValidIn reports whether every recorded operation gives the same result in s, so that the render can be reused for s.
func (in Inputs) ValidIn(s *Snapshot) bool { return in.ValidSince(Tree{}, s) }

// ValidSince is a faster ValidIn for inputs known to be valid in an earlier tree. It rechecks only the paths that may have changed since.
func (in Inputs) ValidSince(earlier Tree, s *Snapshot) bool {
	// A render that the latest commit has outdated may be from a much older tree, which would take long to compare.
	if news := s.cache.news.Load(); news != nil && in.contains(func(i input) bool { return (*news)[i.name] != 0 && !s.matches(i) }) {
		return false
	}
	changed, known := s.changesSince(earlier)
	return !in.contains(func(i input) bool { return (!known || !i.direct || changed[i.name] != 0) && !s.matches(i) })
}

// Digest identifies the content of the files that were read. Folder listings are left out, so
// that adding a README beside the manifests does not change the digest.
func (in Inputs) Digest() string {
	sum := sha256.New()
	for i := range in.all() {
		if i.kind == opRead {
			sum.Write([]byte(i.name + "\x00" + i.fingerprint + "\x00"))
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Files returns the paths of the files that were read.
func (in Inputs) Files() []string {
	var names []string
	for i := range in.all() {
		if i.kind == opRead {
			names = append(names, i.name)
		}
	}
	return names
}

// Blobs returns the Git blob ID of each file that was read successfully, by path.
func (in Inputs) Blobs() map[string]string {
	blobs := map[string]string{}
	for i := range in.all() {
		if i.kind == opRead && plumbing.IsHash(i.fingerprint) {
			blobs[i.name] = i.fingerprint
		}
	}
	return blobs
}

// MarshalBinary encodes the inputs for the render cache.
func (in Inputs) MarshalBinary() (text []byte, _ error) {
	for i := range in.all() {
		text = append(text, strings.Join([]string{string(i.kind), i.name, i.fingerprint, strconv.FormatBool(i.direct), ""}, "\x00")...)
	}
	return text, nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (in *Inputs) UnmarshalBinary(text []byte) error {
	fields := strings.Split(string(text), "\x00")
	if len(fields)%4 != 1 {
		return errors.New("a name holds a zero byte")
	}
	for f := range slices.Chunk(fields[:len(fields)-1], 4) {
		*in = append(*in, unique.Make(input{fileOp{opKind(f[0]), f[1]}, f[2], f[3] == "true"}))
	}
	return nil
}
