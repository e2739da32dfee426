package gitpack

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

const hashSize = len(plumbing.ZeroHash)

// index finds the objects of a pack. It avoids the lookups of go-git's MemoryIndex, which build a map of all objects.
type index struct{ tables *idxfile.MemoryIndex }

func readIndex(name string) (index, error) {
	file, err := os.Open(name)
	if err != nil {
		return index{}, err
	}
	defer file.Close()
	tables := idxfile.NewMemoryIndex()
	return index{tables}, idxfile.NewDecoder(file).Decode(tables)
}

func (x index) count() int { return int(x.tables.Fanout[255]) }

// bucket returns the sorted IDs that start with a byte, and their offsets.
func (x index) bucket(first byte) (names, offsets []byte) {
	i := x.tables.FanoutMapping[first]
	if i < 0 {
		return nil, nil
	}
	return x.tables.Names[i], x.tables.Offset32[i]
}

func (x index) find(hash plumbing.Hash) (offset int64, found bool) {
	names, offsets := x.bucket(hash[0])
	i, found := sort.Find(len(names)/hashSize, func(i int) int { return bytes.Compare(hash[:], names[i*hashSize:][:hashSize]) })
	if !found {
		return 0, false
	}
	const isLong = 1 << 31 // the other bits then number an entry of the table of 64-bit offsets
	short := binary.BigEndian.Uint32(offsets[i*4:])
	if short < isLong {
		return int64(short), true
	}
	at := int(short-isLong) * 8
	if at+8 > len(x.tables.Offset64) {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(x.tables.Offset64[at:])), true
}

func (x index) withPrefix(prefix string) (hashes []plumbing.Hash) {
	names, _ := x.bucket(plumbing.NewHash(prefix[:2])[0])
	for name := range slices.Chunk(names, hashSize) {
		if hash := plumbing.Hash(name); strings.HasPrefix(hash.String(), prefix) {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// byOffset returns the ID of the object at each offset.
func (x index) byOffset() map[int64]plumbing.Hash {
	hashes := make(map[int64]plumbing.Hash, x.count())
	for _, names := range x.tables.Names {
		for name := range slices.Chunk(names, hashSize) {
			offset, _ := x.find(plumbing.Hash(name))
			hashes[offset] = plumbing.Hash(name)
		}
	}
	return hashes
}
