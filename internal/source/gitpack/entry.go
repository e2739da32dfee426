package gitpack

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-git/go-git/v5/plumbing"
	gitbinary "github.com/go-git/go-git/v5/utils/binary"
	gitsync "github.com/go-git/go-git/v5/utils/sync"
)

const (
	// MaxObjectSize limits the uncompressed size of one object, and so the memory of a fetch.
	// A small pack can hold gigabytes of compressed zeros.
	MaxObjectSize = 256 << 20
	// readAhead is how much is read with the header of an entry. It covers most deltas, which saves a system call for each.
	readAhead = 256
)

var errMalformed = errors.New("malformed pack")

// entry is the header of an object or a delta in a pack.
type entry struct {
	kind plumbing.ObjectType
	// offset is where the header starts, and data where the compressed bytes do. length is their uncompressed size.
	offset, data, length int64
	// start holds the first of the compressed bytes.
	start []byte
	// A delta names its base by one of these, depending on its kind.
	baseOffset int64
	baseHash   plumbing.Hash
}

func readEntry(file io.ReaderAt, offset int64) (entry, error) {
	header := make([]byte, readAhead)
	n, err := file.ReadAt(header, offset)
	if n == 0 {
		return entry{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	e := entry{kind: plumbing.ObjectType(header[0] >> 4 & 7), offset: offset, length: int64(header[0] & 15)}
	rest := bytes.NewReader(header[1:n])
	if header[0]&0x80 != 0 {
		high, err := binary.ReadUvarint(rest)
		if err != nil || high > math.MaxInt64>>4 {
			return e, errMalformed
		}
		e.length |= int64(high) << 4
	}
	err = nil
	switch e.kind {
	case plumbing.OFSDeltaObject:
		var distance int64
		distance, err = gitbinary.ReadVariableWidthInt(rest)
		e.baseOffset = offset - distance
	case plumbing.REFDeltaObject:
		_, err = io.ReadFull(rest, e.baseHash[:])
	}
	if err != nil || !e.kind.Valid() {
		return e, errMalformed
	}
	e.data = offset + int64(n-rest.Len())
	e.start = header[n-rest.Len() : n]
	return e, nil
}

// encodeHeader returns the header of a whole object, or of a delta that names its base by ID.
func (e entry) encodeHeader() []byte {
	header := []byte{byte(e.kind)<<4 | byte(e.length&15)}
	if high := uint64(e.length >> 4); high > 0 {
		header[0] |= 0x80
		header = binary.AppendUvarint(header, high)
	}
	if e.kind == plumbing.REFDeltaObject {
		header = append(header, e.baseHash[:]...)
	}
	return header
}

// inflate returns the entry's first bytes, up to a limit. If those are all, it verifies their checksum.
func (e entry) inflate(file io.ReaderAt, limit int64) ([]byte, error) {
	const maxBuffer = 64 << 10
	size := min(e.length, limit)
	next := e.data + int64(len(e.start))
	rest := io.NewSectionReader(file, next, math.MaxInt64-next)
	compressed := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(e.start), rest), int(min(max(size, readAhead), maxBuffer)))
	inflater, err := gitsync.GetZlibReader(compressed)
	defer gitsync.PutZlibReader(inflater)
	if err != nil {
		return nil, err
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(inflater.Reader, content); err != nil {
		return nil, err
	}
	if size < e.length {
		return content, nil
	}
	if n, err := inflater.Reader.Read(make([]byte, 1)); n > 0 || !errors.Is(err, io.EOF) {
		return nil, errors.Join(errMalformed, err)
	}
	return content, nil
}

// deltaPrefixSize is how many bytes of a delta resultSize needs at most.
const deltaPrefixSize = 2 * binary.MaxVarintLen64

// resultSize returns the size of the object that a delta expands to. A corrupt delta fails later, when it is applied.
func resultSize(delta []byte) int64 {
	sizes := bytes.NewReader(delta)
	_, _ = binary.ReadUvarint(sizes) // the base's size
	size, _ := binary.ReadUvarint(sizes)
	return int64(min(size, math.MaxInt64))
}
