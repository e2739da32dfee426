package source

import (
	"context"
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// requestsFor returns the fetches that may bring a revision into the clone, the smallest first. ref is nil for a commit ID.
func (c *clone) requestsFor(known refs, ref *plumbing.Reference, revision string) []request {
	if ref != nil {
		// If the ref has moved since the listing, the first fetch brings a later commit instead.
		names := []plumbing.ReferenceName{ref.Name()}
		return []request{{refs: names, depth: tipOnly}, {commit: ref.Hash(), depth: tipOnly}, {refs: names, depth: recentHistory}}
	}
	var requests []request
	all := known.branchesAndTags()
	if plumbing.IsHash(revision) {
		hash := plumbing.NewHash(revision)
		if name, found := known.pointingAt(hash); found {
			requests = append(requests, request{refs: []plumbing.ReferenceName{name}, depth: tipOnly})
		}
		requests = append(requests, request{commit: hash, depth: tipOnly})
		if !c.objects.refs.hasHistory() { // otherwise the rest of the history is the smaller fetch
			branches := slices.DeleteFunc(slices.Clone(all), plumbing.ReferenceName.IsTag)
			requests = append(requests, request{refs: branches, depth: recentHistory})
		}
	}
	return append(requests, request{refs: all, depth: wholeHistory})
}

// fetchUntil makes one request after the other, for as long as isNeeded holds.
func (c *clone) fetchUntil(ctx context.Context, known refs, requests []request, isNeeded func() bool) error {
	for _, wanted := range requests {
		if !isNeeded() {
			return nil
		}
		if len(wanted.targets(known)) == 0 {
			continue
		}
		err := c.fetch(ctx, known, wanted, isNeeded)
		// Servers refuse a commit ID in many ways. Any other cause also fails the next request.
		mayBeRefused := !wanted.commit.IsZero() && !isOversized(err)
		if err != nil && !mayBeRefused {
			return c.remote.explain(err)
		}
	}
	return nil
}

// errNoHistory means that a walk through the history has reached a commit that the repository lacks.
var errNoHistory = errors.New("part of the history is missing")

// withHistory calls walk, and fetches more of the history of some commits for as long as walk fails with errNoHistory.
func (c *clone) withHistory(ctx context.Context, commits []plumbing.Hash, walk func() error) error {
	if err := walk(); !errors.Is(err, errNoHistory) {
		return err
	}
	known, err := c.list(ctx)
	if err != nil {
		return err
	}
	var requests []request
	var names []plumbing.ReferenceName
	var unnamed []plumbing.Hash
	for _, commit := range commits {
		if name, found := known.pointingAt(commit); found {
			names = append(names, name)
		} else {
			unnamed = append(unnamed, commit)
		}
	}
	for _, depth := range []depth{recentHistory, longHistory, wholeHistory} {
		requests = append(requests, request{refs: names, depth: depth})
		for _, commit := range unnamed {
			requests = append(requests, request{commit: commit, depth: depth})
		}
	}
	requests = append(requests, request{refs: known.branchesAndTags(), depth: wholeHistory})
	if err := c.fetchUntil(ctx, known, requests, func() bool { return errors.Is(walk(), errNoHistory) }); err != nil {
		return err
	}
	return walk()
}
