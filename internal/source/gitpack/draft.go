package gitpack

import (
	"bufio"
	"crypto"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	githash "github.com/go-git/go-git/v5/plumbing/hash"
)

const (
	packSignature  = "PACK\x00\x00\x00\x02"
	packHeaderSize = int64(len(packSignature) + 4)
	// draftPattern is Git's own name for an unfinished pack. The disk cache removes those that a killed process has left.
	draftPattern = "tmp_pack_*"
	bufferSize   = 64 << 10
)

// draft is a pack that is being written. Readers cannot see it before publish.
type draft struct {
	*os.File
	// end is where the next entry goes.
	end     int64
	objects []idxfile.Entry
}

func (s *Store) newDraft() (*draft, error) {
	if err := os.MkdirAll(s.folder, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.folder, draftPattern)
	return &draft{File: file, end: packHeaderSize}, err
}

// discard removes the draft, unless it has been published.
func (d *draft) discard() { removeTemporary(d.File) }

func removeTemporary(file *os.File) {
	_ = file.Close()           // it may be closed already
	_ = os.Remove(file.Name()) // or renamed
}

// add appends an entry, given its header and its compressed bytes.
func (d *draft) add(hash plumbing.Hash, encoded io.Reader) error {
	sum := crc32.NewIEEE()
	n, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(d.File, d.end), sum), encoded)
	d.objects = append(d.objects, idxfile.Entry{Hash: hash, Offset: uint64(d.end), CRC32: sum.Sum32()})
	d.end += n
	return err
}

// seal writes the pack's header and its checksum, and returns the checksum.
func (d *draft) seal() (plumbing.Hash, error) {
	if _, err := d.WriteAt(binary.BigEndian.AppendUint32([]byte(packSignature), uint32(len(d.objects))), 0); err != nil {
		return plumbing.ZeroHash, err
	}
	sum := githash.New(crypto.SHA1)
	if _, err := io.Copy(sum, io.NewSectionReader(d.File, 0, d.end)); err != nil {
		return plumbing.ZeroHash, err
	}
	checksum := plumbing.Hash(sum.Sum(nil))
	_, err := d.WriteAt(checksum[:], d.end)
	return checksum, err
}

// publish gives the pack its name. The index comes first, so that no reader sees a pack without one.
// If an object occurs twice, the index has its first place in d.objects.
func (d *draft) publish(checksum plumbing.Hash) error {
	folder := filepath.Dir(d.Name())
	file, err := os.CreateTemp(folder, draftPattern)
	if err != nil {
		return err
	}
	defer removeTemporary(file)
	if err := errors.Join(writeIndex(file, d.objects, checksum), file.Close(), d.Close()); err != nil {
		return err
	}
	name := filepath.Join(folder, "pack-"+checksum.String())
	if err := os.Rename(file.Name(), name+".idx"); err != nil {
		return err
	}
	return os.Rename(d.Name(), name+".pack")
}

func writeIndex(to io.Writer, objects []idxfile.Entry, checksum plumbing.Hash) error {
	var builder idxfile.Writer
	if err := builder.OnHeader(uint32(len(objects))); err != nil {
		return err
	}
	for _, object := range objects {
		builder.Add(object.Hash, object.Offset, object.CRC32)
	}
	if err := builder.OnFooter(checksum); err != nil {
		return err
	}
	tables, err := builder.Index()
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(to, bufferSize)
	if _, err := idxfile.NewEncoder(buffered).Encode(tables); err != nil {
		return err
	}
	return buffered.Flush()
}
