package gitpack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

var (
	// ErrIncomplete means that a pack depends on an object that is neither in it nor readable from the store.
	ErrIncomplete = errors.New("the server left out an object that the cache lacks")
	// ErrTooMany means that a pack has more objects than Rules.MaxObjects.
	ErrTooMany = errors.New("the server sends too many objects")
)

// Rules say which packs Receive accepts.
type Rules struct {
	// MaxObjectSize limits the uncompressed size of each object.
	MaxObjectSize int64
	// MaxObjects limits the number of objects, unless it is zero.
	MaxObjects uint32
	// CheckLinks refuses a pack unless each of its commits can be read with all its files. Parents may be missing.
	CheckLinks bool
	// Meter wraps the bytes that go to the disk, so that the caller can limit them. They include the bases added to a thin pack.
	// Its result is read again after io.EOF.
	Meter func(io.Reader) io.Reader
}

// receiver indexes a pack as it arrives.
type receiver struct {
	store *Store
	rules Rules
	draft *draft
	// metered reads from input, which is first the pack and then each added base.
	input   struct{ io.Reader }
	metered io.Reader
	// The deltas that wait for a base, as positions in draft.objects.
	byBaseOffset map[int64][]int
	byBaseHash   map[plumbing.Hash][]int
	// unknown holds the objects that the pack refers to and the store lacks. It is filled only for Rules.CheckLinks.
	unknown map[plumbing.Hash]bool
}

// Receive stores a pack, which may be thin: its deltas may have their bases in the store. After an error, nothing is kept.
func (s *Store) Receive(from io.Reader, rules Rules) error {
	d, err := s.newDraft()
	if err != nil {
		return err
	}
	defer d.discard()
	r := &receiver{
		store: s, rules: rules, draft: d,
		byBaseOffset: map[int64][]int{}, byBaseHash: map[plumbing.Hash][]int{}, unknown: map[plumbing.Hash]bool{},
	}
	r.input.Reader = from
	r.metered = rules.Meter(&r.input)
	checksum, err := r.download()
	if err != nil || len(d.objects) == 0 {
		return err
	}
	received := len(d.objects)
	if err := r.resolveDeltas(); err != nil {
		return err
	}
	for _, object := range d.objects {
		delete(r.unknown, object.Hash)
	}
	if len(r.unknown) > 0 {
		return ErrIncomplete
	}
	if len(d.objects) > received {
		if checksum, err = d.seal(); err != nil {
			return err
		}
		slices.Reverse(d.objects) // an added base goes before a delta for the same object, which may depend on itself
	}
	if err := d.publish(checksum); err != nil {
		return err
	}
	return s.Refresh()
}

// download copies the pack into the draft, and computes the ID of each object that is not a delta.
func (r *receiver) download() (plumbing.Hash, error) {
	buffered := bufio.NewWriterSize(r.draft, bufferSize)
	source := &recordingReader{from: io.TeeReader(r.metered, buffered)}
	scanner := packfile.NewScanner(source)
	checksum, err := r.scan(scanner)
	if source.err != nil && !errors.Is(source.err, io.EOF) { // the scanner rewords I/O errors, so return the original
		return checksum, source.err
	} else if err != nil {
		return checksum, err
	}
	r.draft.end = source.count - int64(hashSize)
	if err := buffered.Flush(); err != nil {
		return checksum, err
	}
	var last plumbing.Hash
	if _, err := r.draft.ReadAt(last[:], r.draft.end); err != nil || last != checksum {
		return checksum, fmt.Errorf("%w: it does not end with its checksum", errMalformed)
	}
	return checksum, nil
}

func (r *receiver) scan(scanner *packfile.Scanner) (plumbing.Hash, error) {
	_, count, err := scanner.Header()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	if r.rules.MaxObjects > 0 && count > r.rules.MaxObjects {
		return plumbing.ZeroHash, ErrTooMany
	}
	for range count {
		if err := r.scanEntry(scanner); err != nil {
			return plumbing.ZeroHash, err
		}
	}
	checksum, err := scanner.Checksum()
	if err != nil {
		return checksum, err
	}
	return checksum, scanner.Close()
}

func (r *receiver) scanEntry(scanner *packfile.Scanner) error {
	header, err := scanner.NextObjectHeader()
	if err != nil {
		return err
	}
	if !header.Type.Valid() {
		return errMalformed
	}
	if header.Length > r.rules.MaxObjectSize {
		return ErrTooLarge
	}
	object := idxfile.Entry{Offset: uint64(header.Offset)}
	var size int64
	if header.Type.IsDelta() {
		var start deltaPrefix
		size, object.CRC32, err = scanner.NextObject(&start)
		if resultSize(start) > r.rules.MaxObjectSize {
			return ErrTooLarge
		}
		r.await(header, len(r.draft.objects))
	} else {
		size, err = r.scanWhole(scanner, header, &object)
	}
	if err == nil && size != header.Length {
		return errMalformed
	}
	r.draft.objects = append(r.draft.objects, object)
	return err
}

func (r *receiver) await(delta *packfile.ObjectHeader, position int) {
	if delta.Type == plumbing.OFSDeltaObject {
		r.byBaseOffset[delta.OffsetReference] = append(r.byBaseOffset[delta.OffsetReference], position)
	} else {
		r.byBaseHash[delta.Reference] = append(r.byBaseHash[delta.Reference], position)
	}
}

func (r *receiver) scanWhole(scanner *packfile.Scanner, header *packfile.ObjectHeader, object *idxfile.Entry) (size int64, err error) {
	hasher := plumbing.NewHasher(header.Type, header.Length)
	var to io.Writer = hasher
	var content bytes.Buffer
	if r.rules.CheckLinks && header.Type != plumbing.BlobObject {
		to = io.MultiWriter(hasher, &content)
	}
	if size, object.CRC32, err = scanner.NextObject(to); err != nil {
		return size, err
	}
	object.Hash = hasher.Sum()
	return size, r.noteLinks(Object{Type: header.Type, Content: content.Bytes()}, nil)
}

// deltaPrefix is an io.Writer that keeps only what resultSize needs.
type deltaPrefix []byte

func (d *deltaPrefix) Write(p []byte) (int, error) {
	*d = append(*d, p[:min(len(p), deltaPrefixSize-len(*d))]...)
	return len(p), nil
}

// recordingReader counts the bytes that it reads, and keeps the first error.
type recordingReader struct {
	from  io.Reader
	count int64
	err   error
}

func (r *recordingReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.from.Read(p)
		r.count += int64(n)
	}
	return n, r.err
}
