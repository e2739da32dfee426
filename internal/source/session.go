package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/source/credentials"
)

// maxFetchWait is how long one slow repository may delay the others when the RepoCache is polling.
const maxFetchWait = 2 * time.Second

// ErrFetching means that a fetch continues in the background. RepoCache.Changes signals when the fetch ends.
var ErrFetching = errors.New("is still being fetched")

// Session is a consistent view of all sources: within it, a repository and a revision always give the same snapshot.
type Session struct {
	repos          *RepoCache
	started        time.Time
	clusterSecrets credentials.Set
	// Opener reads repositories without any project's restrictions. Use For to read as a project.
	Opener

	pin     *pin
	edited  *Snapshot
	folders memo.Map[*checkout, folderState]

	mu       sync.Mutex
	listings map[*repository]*listing
	used     map[*repository]map[string]bool
	keepsAll bool
}

type folderState struct {
	snapshot    *Snapshot
	headAliases []string
}

// Begin starts a session without repository Secrets.
func (rc *RepoCache) Begin() *Session { return rc.BeginWith(credentials.Set{}) }

// BeginWith starts a session with the management cluster's Secrets. The root uses only Secrets without a project.
func (rc *RepoCache) BeginWith(cluster credentials.Set) *Session {
	s := &Session{
		repos:          rc,
		started:        time.Now(),
		clusterSecrets: cluster,
		listings:       map[*repository]*listing{},
		used:           map[*repository]map[string]bool{},
	}
	s.Opener = s.For(Scope{Credentials: cluster})
	return s
}

func (s *Session) root(ctx context.Context) (*Snapshot, error) {
	root := s.repos.root
	if s.pin != nil {
		return s.pin.snapshot, nil
	} else if root.folder != nil {
		return s.folder(root.folder).snapshot, nil
	}
	spec, err := s.rootSpec()
	if err != nil {
		return nil, err
	}
	pending, err := s.revision(spec, root.Ref)
	if err != nil {
		return nil, err
	}
	return pending.await(ctx)
}

func (s *Session) rootSpec() (repoSpec, error) {
	root := s.repos.root
	if root.localPath != "" {
		return repoSpec{url: root.localPath}, nil
	}
	return specFor(s.clusterSecrets, "", root.URLs[0])
}

// open returns a repository at a revision, from a --repo folder or the root's checkout if one applies.
// It calls find for credentials only if the repository is remote.
func (s *Session) open(ctx context.Context, url, revision string, find func() (repoSpec, error)) (*Snapshot, error) {
	root := s.repos.root
	if s.pin != nil && sameRepository(root.URLs, url) && slices.Contains(s.pin.headAliases, revision) {
		return s.pin.snapshot, nil
	}
	if c := s.repos.override(url); c != nil {
		if !c.bare && (c.objects == nil || slices.Contains(s.folder(c).headAliases, revision)) {
			return s.folder(c).snapshot, nil
		}
		return s.await(ctx, repoSpec{url: c.top}, revision)
	}
	if root.checkout != nil && !root.checkout.bare && sameRepository(root.URLs, url) && slices.Contains(s.rootAliases(), revision) {
		return s.root(ctx)
	}
	switch _, isLocal := localPath(url); {
	case isLocal && root.localPath == "":
		return nil, fmt.Errorf("%s is a path on this machine, which a remote root may not read; use a git URL, or pass --repo %[1]s=DIR", url)
	case isLocal:
		return s.await(ctx, repoSpec{url: url}, revision)
	case root.localPath == "" && repositoryKey(url) == repositoryKey(root.URLs[0]):
		find = s.rootSpec // so that the root and its applications see the same refs
	}
	spec, err := find()
	if err != nil {
		return nil, err
	}
	return s.await(ctx, spec, revision)
}

// rootAliases returns the revisions at which an application reads the same files as a root that is in a checkout.
// If those came from the remote, one commit could reach the applications but not their declarations.
func (s *Session) rootAliases() []string {
	root := s.repos.root
	head := s.folder(root.checkout).headAliases
	if root.folder != nil || root.Ref == "" {
		return head
	}
	branch := branchOf(root.Ref)
	if slices.Contains(head, branch) {
		return head
	}
	return []string{root.Ref, branch, "refs/heads/" + branch}
}

func branchOf(ref string) string {
	return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "origin/")
}

func (s *Session) folder(c *checkout) folderState {
	return s.folders.Get(c, func() folderState {
		state := folderState{snapshot: c.workTree(), headAliases: c.headAliases()}
		if c == s.repos.root.folder {
			state.snapshot.label = s.repos.root.label
		}
		return state
	})
}

func (s *Session) revision(spec repoSpec, revision string) (*future[*Snapshot], error) {
	repo, err := s.repos.repository(spec)
	if err != nil {
		return nil, err
	}
	if isHead(revision) {
		revision = "HEAD"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listings[repo] == nil {
		s.listings[repo] = repo.listing()
		s.used[repo] = map[string]bool{}
	}
	s.used[repo][revision] = true
	return s.listings[repo].open(revision), nil
}

// deadlineKey is the context key for Scope.Deadline. A real context deadline would also interrupt reads that need no fetch.
type deadlineKey struct{}

func (s *Session) await(ctx context.Context, spec repoSpec, revision string) (*Snapshot, error) {
	pending, err := s.revision(spec, revision)
	if err != nil {
		return nil, err
	}
	if s.repos.options.Poll == 0 {
		return pending.await(ctx)
	}
	deadline := pending.started.Add(maxFetchWait)
	if sooner, given := ctx.Value(deadlineKey{}).(time.Time); given && sooner.Before(deadline) {
		deadline = sooner
	}
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, fmt.Errorf("%s %w", giturl.Redact(spec.url), ErrFetching))
	defer cancel()
	snapshot, err := pending.await(ctx)
	if errors.Is(err, ErrFetching) {
		go func() {
			<-pending.done
			s.repos.Invalidate()
		}()
	}
	return snapshot, err
}

// ChangedDuringRead reports whether a watched folder changed during or just before the session. A file may then only seem removed,
// since editors and Git delete a file before rewriting it. RepoCache.Changes signals when the folder has stopped changing.
func (s *Session) ChangedDuringRead() bool {
	return slices.ContainsFunc(s.repos.watches, func(w *folderWatch) bool { return w.changedSince(s.started) })
}

// KeepAll makes End go on polling the repositories that this session did not use. It is for a session that reads only what has changed.
func (s *Session) KeepAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keepsAll = true
}

// End stops polling the repositories and revisions that the session did not use, and starts watching the local files that it read.
func (s *Session) End() {
	rc := s.repos
	rc.mu.Lock()
	defer rc.mu.Unlock()
	s.mu.Lock() // a slow render may still be reading
	defer s.mu.Unlock()
	for key, repo := range rc.repositories {
		if used := s.used[repo]; used != nil {
			current := repo.listing()
			if s.keepsAll {
				for _, revision := range current.inUse() {
					used[revision] = true
				}
			}
			hadAll := current.keepOnly(used)
			if current != s.listings[repo] && !hadAll {
				// A poll during the session missed a revision that the session used.
				// That revision may have moved, so ask for a new session.
				rc.Invalidate()
			}
		} else if !s.keepsAll {
			repo.stop()
			delete(rc.repositories, key)
		}
	}
	for _, c := range s.folders.Keys() {
		for _, watch := range rc.watches {
			if watch.top == c.top {
				watch.track(s.folder(c).snapshot.tree.(*folderTree))
			}
		}
	}
}

// pin is a snapshot that replaces the root's repository, both for the root itself and for the revisions in headAliases.
type pin struct {
	snapshot    *Snapshot
	headAliases []string
}

// Pin makes the session return a snapshot for the root, and for any application that reads the
// root's repository at HEAD, at the default branch or at the given branch.
func (s *Session) Pin(snapshot *Snapshot, branch string) {
	branch = branchOf(branch)
	names := []string{"", "HEAD", "main", "master"}
	if c := s.repos.root.checkout; c != nil {
		names = c.headAliases()
	}
	s.pin = &pin{snapshot, append(names, branch, "refs/heads/"+branch)}
}
