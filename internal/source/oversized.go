package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/reconciler/reconciler/internal/base/diskcache"
	"github.com/reconciler/reconciler/internal/source/gitpack"
)

// oversizedFetch records a fetch that exceeded a size limit.
type oversizedFetch struct {
	err error
	// tips holds the commit hashes of the wanted refs when the fetch failed. room is how many more bytes the cache allowed then.
	tips string
	room int64
}

// unlessOversized calls fetch, unless the same fetch exceeded a size limit before: then it returns the old error, so that each poll does
// not download gigabytes in vain. It tries again once the refs have moved or the cache has clearly more room.
func (c *clone) unlessOversized(known refs, wanted request, fetch func() error) error {
	wanted.refs = slices.Sorted(slices.Values(wanted.refs))
	names, tips := fmt.Sprint(wanted), ""
	for _, ref := range wanted.targets(known) {
		tips += ref.Hash().String()
	}
	if last, found := c.oversized[names]; found && last.tips == tips && c.entry.Room()-last.room <= max(last.room/8, diskcache.MiB) {
		return last.err
	}
	delete(c.oversized, names)
	err := fetch()
	if full, ok := errors.AsType[*diskcache.FullError](err); ok {
		// A failure on a disk with no room at all is not recorded: it is cheap to repeat, and a
		// small fetch may soon fit.
		if room := c.entry.Room(); room > 0 || full.Shortage != diskcache.DiskFull {
			c.oversized[names] = oversizedFetch{err: err, tips: tips, room: room}
		}
	} else if errors.Is(err, gitpack.ErrTooLarge) {
		c.oversized[names] = oversizedFetch{err: err, tips: tips, room: c.entry.Room()}
	}
	return err
}

// isOversized reports whether a fetch failed for lack of room, or because of a large file.
func isOversized(err error) bool {
	_, full := errors.AsType[*diskcache.FullError](err)
	return full || errors.Is(err, gitpack.ErrTooLarge)
}
