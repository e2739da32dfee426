package source

import (
	"iter"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// tipCommits returns the commits that a clone's refs point to.
func (o *objectStore) tipCommits() []plumbing.Hash {
	hashes, _ := o.refs.allTips() // an error here only delays freeing disk space
	return o.recentCommits(hashes, 1)
}

// unreachableSize estimates how many bytes a fetch has made unreachable, as after a force push. Unreadable objects count as zero.
// before are the commits that the clone's refs pointed to, and fetched is the new tip of a ref.
func (o *objectStore) unreachableSize(before []plumbing.Hash, fetched plumbing.Hash) (size int64) {
	missing, seen := map[plumbing.Hash]bool{}, map[plumbing.Hash]bool{}
	for _, tip := range before {
		missing[tip] = true
	}
	// Without a force push, this loop visits only the new commits and the old tips.
	for commit := range o.walkCommits(o.tipCommits(), seen) {
		delete(missing, commit.Hash)
		if len(missing) == 0 {
			return 0
		}
	}
	var current plumbing.Hash
	if commit, err := o.peel(fetched); err == nil {
		current = commit.TreeHash
	}
	for commit := range o.walkCommits(slices.Collect(maps.Keys(missing)), seen) {
		size += o.addedSize(commit, current)
	}
	return size
}

// walkCommits yields the commits reachable from the tips, breadth first. It skips the commits in seen, and adds those that it visits.
func (o *objectStore) walkCommits(tips []plumbing.Hash, seen map[plumbing.Hash]bool) iter.Seq[*gitobject.Commit] {
	return func(yield func(*gitobject.Commit) bool) {
		for queue := slices.Clone(tips); len(queue) > 0; queue = queue[1:] {
			if seen[queue[0]] {
				continue
			}
			seen[queue[0]] = true
			commit, err := o.peel(queue[0])
			if err != nil {
				continue
			}
			if !yield(commit) {
				return
			}
			queue = append(queue, commit.ParentHashes...)
		}
	}
}

// addedSize sums the sizes of the files that a commit adds or changes, compared with its first parent.
// If the clone lacks the parent, it compares with the tree current, whose files are still needed.
func (o *objectStore) addedSize(commit *gitobject.Commit, current plumbing.Hash) int64 {
	base := current
	if len(commit.ParentHashes) > 0 {
		if parent, err := o.peel(commit.ParentHashes[0]); err == nil {
			base = parent.TreeHash
		}
	}
	return o.treeGrowth(base, commit.TreeHash, map[plumbing.Hash]bool{})
}

// treeGrowth sums the sizes of the files that are new or changed in the tree after.
// It counts each Git object once, since a crafted tree can refer to one folder a billion times.
func (o *objectStore) treeGrowth(before, after plumbing.Hash, counted map[plumbing.Hash]bool) (size int64) {
	entries, err := o.readTree(after)
	if err != nil {
		return 0
	}
	was := map[string]plumbing.Hash{}
	if o.packs.Has(before) {
		earlier, _ := o.readTree(before) // without it, every file counts
		for _, entry := range earlier {
			was[entry.Name] = entry.hash
		}
	}
	for _, entry := range entries {
		if was[entry.Name] == entry.hash || counted[entry.hash] {
			continue
		}
		counted[entry.hash] = true
		if entry.Type == Dir {
			size += o.treeGrowth(was[entry.Name], entry.hash, counted)
		} else if own, err := o.packs.Size(entry.hash); err == nil {
			size += own
		}
	}
	return size
}
