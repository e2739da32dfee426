package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

var ancestry = regexp.MustCompile(`([~^])(\d*)`)

// MergeBase returns the root's repository at the merge base of its current commit and a revision.
func (s *Session) MergeBase(ctx context.Context, revision string) (*Snapshot, error) {
	head, err := s.root(ctx)
	if err != nil {
		return nil, err
	} else if head.Commit.ID == "" {
		return nil, errors.New("--base needs a git repository with a commit")
	}
	name := revision[:strings.IndexAny(revision+"~", "~^")]
	other, err := s.openBaseRevision(ctx, name)
	if err != nil {
		return nil, err
	}
	o := other.tree.(*objectStore)
	ours, theirs := plumbing.NewHash(head.Commit.ID), plumbing.NewHash(other.Commit.ID)
	var hash plumbing.Hash
	err = s.withHistory(ctx, o, []plumbing.Hash{ours, theirs}, func() (err error) {
		if hash, err = o.ancestor(theirs, revision[len(name):]); err == nil {
			hash, err = o.mergeBase(ours, hash)
		}
		return err
	})
	if shallow, _ := openStorage(o.dir).Shallow(); err != nil && len(shallow) > 0 {
		return nil, fmt.Errorf("this clone is too shallow to find the merge base with %s; run: git fetch --unshallow origin", revision)
	} else if err != nil {
		return nil, fmt.Errorf("--base %s: %w", revision, err)
	}
	base, err := o.snapshot(head.Repo, hash)
	if err == nil {
		// Cached renders contain file names as shown to the user. Both revisions share those renders, so they must name files alike.
		base.label = head.label
	}
	return base, err
}

// withHistory calls walk on the root's repository. If that is a clone in the cache, it fetches the history that walk needs.
func (s *Session) withHistory(ctx context.Context, o *objectStore, commits []plumbing.Hash, walk func() error) error {
	if !o.isClone {
		return walk()
	}
	spec, err := s.rootSpec()
	if err != nil {
		return err
	}
	repo, err := s.repos.repository(spec)
	if err != nil {
		return err
	}
	return repo.store.(*clone).withHistory(ctx, commits, walk)
}

// openBaseRevision opens a revision of the root's repository. It never fetches into a user's checkout.
func (s *Session) openBaseRevision(ctx context.Context, name string) (*Snapshot, error) {
	c := s.repos.root.checkout
	if c == nil {
		return s.open(ctx, s.repos.root.URLs[0], name, s.rootSpec)
	}
	known, err := c.refs()
	if err != nil {
		return nil, err
	}
	snapshot, err := c.resolve(known, name)
	if err == nil {
		return snapshot, nil
	}
	fetch := name
	branch := strings.TrimPrefix(name, "origin/")
	if !commitPattern.MatchString(name) {
		fetch = branch + ":refs/remotes/origin/" + branch
	}
	if shallow, _ := openStorage(c.objects.dir).Shallow(); len(shallow) > 0 {
		return nil, fmt.Errorf("this shallow clone has no %s; run: git fetch --unshallow origin %s", name, fetch)
	} else if len(c.remotes) > 0 {
		return nil, fmt.Errorf("--base: %w; if only the remote has it, run: git fetch origin %s", err, fetch)
	}
	return nil, fmt.Errorf("--base: %w", err)
}

// commit returns a commit that a walk through the history has reached.
func (o *objectStore) commit(hash plumbing.Hash) (*gitobject.Commit, error) {
	commit, err := o.peel(hash)
	if err != nil {
		return nil, fmt.Errorf("%w: commit %s: %w", errNoHistory, hash, err)
	}
	return commit, nil
}

// ancestor returns the commit that a Git suffix such as ~2 or ^2 selects, starting from hash.
func (o *objectStore) ancestor(hash plumbing.Hash, steps string) (plumbing.Hash, error) {
	if ancestry.ReplaceAllString(steps, "") != "" {
		return hash, errors.New("only ~N and ^N may follow a name")
	}
	for _, step := range ancestry.FindAllStringSubmatch(steps, -1) {
		times, _ := strconv.Atoi(cmp.Or(step[2], "1")) // an overflow gives MaxInt, which fails below as "no such ancestor"
		parent := 1
		if step[1] == "^" {
			parent, times = times, min(times, 1)
		}
		for range times {
			commit, err := o.commit(hash)
			if err != nil {
				return hash, err
			}
			if parent > len(commit.ParentHashes) {
				return hash, errors.New("there is no such ancestor")
			}
			hash = commit.ParentHashes[parent-1]
		}
	}
	return hash, nil
}

// mergeBase returns the newest common ancestor of two commits.
// go-git's own MergeBase reads the whole history, and so fails on a shallow clone even if the clone contains the merge base.
func (o *objectStore) mergeBase(a, b plumbing.Hash) (plumbing.Hash, error) {
	const fromA, fromB = 1, 2
	var queue []*gitobject.Commit
	sides := map[plumbing.Hash]int{}
	var missing error
	reach := func(hash plumbing.Hash, from int) {
		if sides[hash]|from == sides[hash] {
			return
		}
		commit, err := o.commit(hash)
		if err != nil {
			missing = err
			return
		}
		sides[hash] |= from
		// Commits with equal timestamps keep their order of discovery, so children stay ahead of parents.
		i := slices.IndexFunc(queue, func(other *gitobject.Commit) bool { return other.Committer.When.Before(commit.Committer.When) })
		if i < 0 {
			i = len(queue)
		}
		queue = slices.Insert(queue, i, commit)
	}
	reach(a, fromA)
	reach(b, fromB)
	for len(queue) > 0 {
		if missing != nil && o.isClone { // a newer common ancestor may be behind the missing commit, which a clone can fetch
			return a, missing
		}
		next := queue[0]
		queue = queue[1:]
		if sides[next.Hash] == fromA|fromB {
			return next.Hash, nil
		}
		for _, parent := range next.ParentHashes {
			reach(parent, sides[next.Hash])
		}
	}
	return a, cmp.Or(missing, errors.New("it has no commit in common with this one"))
}
