package source

import (
	"github.com/go-git/go-git/v5/plumbing"

	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Inputs is everything that a view was asked, with the answers.
type Inputs []input

type input struct {
	question
	answer string
	// direct says that the answer depends on nothing but what git has under that very name.
	direct bool
}

// HoldIn reports whether s gives the same answers.
func (in Inputs) HoldIn(s *Snapshot) bool { return in.HoldSince(Tree{}, s) }

// HoldSince is HoldIn for inputs that held in an earlier tree. It looks only at what has changed since.
func (in Inputs) HoldSince(earlier Tree, s *Snapshot) bool {
	changed, known := s.changesSince(earlier)
	return !slices.ContainsFunc(in, func(i input) bool { return (!known || !i.direct || changed[i.name]) && !s.gives(i) })
}

// Digest identifies the content of the files that were read. Listings are left
// out: a new README beside the manifests is no new version of them.
func (in Inputs) Digest() string {
	sum := sha256.New()
	for _, i := range in {
		if i.verb == read {
			sum.Write([]byte(i.name + "\x00" + i.answer + "\x00"))
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Files returns the paths of the files that were read.
func (in Inputs) Files() []string {
	var names []string
	for _, i := range in {
		if i.verb == read {
			names = append(names, i.name)
		}
	}
	return names
}

// Blobs gives the blob ID of each file that was read with success.
func (in Inputs) Blobs() map[string]string {
	blobs := map[string]string{}
	for _, i := range in {
		if i.verb == read && plumbing.IsHash(i.answer) {
			blobs[i.name] = i.answer
		}
	}
	return blobs
}

// MarshalBinary gives the form in which a cache keeps inputs.
func (in Inputs) MarshalBinary() (text []byte, _ error) {
	for _, i := range in {
		text = append(text, strings.Join([]string{string(i.verb), i.name, i.answer, strconv.FormatBool(i.direct), ""}, "\x00")...)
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
		*in = append(*in, input{question{verb(f[0]), f[1]}, f[2], f[3] == "true"})
	}
	return nil
}
