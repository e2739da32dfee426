package fleet

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/source"
	"github.com/reconciler/reconciler/internal/source/credentials"
)

// repositories opens repositories for one load, with each project's credentials and rules.
// It is safe for concurrent use.
type repositories struct {
	root        source.Root
	sources     Sources
	credentials credentials.Set
	options     *Options
	waits       waitPolicy

	openers   memo.Map[*Project, source.Opener]
	opened    memo.Map[repositoryKey, *source.Snapshot]
	permitted memo.Map[repositoryKey, bool]

	mu sync.Mutex
	// heads holds the result of each open so far.
	heads heads
}

type repositoryKey struct {
	project       *Project
	url, revision string
}

func (r *repositories) opener(p *Project) source.Opener {
	return r.openers.Get(p, func() source.Opener {
		scope := source.Scope{
			Project: p.Name, Credentials: r.credentials, TrustFolders: r.options.Offline || r.options.Preview,
			Permits:  func(url string) bool { return r.permits(p, url) },
			Deadline: r.waits.forProject(p.Name, p.delegates(r.options.ArgoNamespace)).Deadline,
		}
		for _, key := range p.Spec.SignatureKeys {
			scope.SignatureKeys = append(scope.SignatureKeys, key.KeyID)
		}
		return r.sources.For(scope)
	})
}

// open returns a repository at a revision. The URL "." means the root's repository.
func (r *repositories) open(ctx context.Context, p *Project, url, revision string) (*source.Snapshot, error) {
	key := repositoryKey{p, url, revision}
	return r.opened.Do(key, func() (snapshot *source.Snapshot, err error) {
		defer func() { r.note(key, head{snapshot, err}) }()
		switch {
		case url != ".":
			return r.opener(p).Open(ctx, url, revision)
		case revision == "" || revision == "HEAD":
			return r.opener(p).Root(ctx)
		}
		return r.opener(p).Open(ctx, r.root.URLs[0], revision)
	})
}

func (r *repositories) note(key repositoryKey, h head) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heads[key] = h
}

// currentHeads returns what has been opened so far. A slow render may open more.
func (r *repositories) currentHeads() heads {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.heads)
}

// baseDir returns the folder that a source's path is relative to: the root folder for the URL ".", and otherwise the repository's top.
func (r *repositories) baseDir(url string) string {
	if url == "." {
		return r.root.Dir
	}
	return "."
}

func (r *repositories) readOf(from *api.Source, snapshot *source.Snapshot, err error) Read {
	url := from.RepoURL
	if url == "." {
		url = r.root.URLs[0]
	}
	read := Read{URL: giturl.Redact(url), IsChart: from.IsChart(), Err: err}
	if snapshot != nil && !snapshot.Commit.WorkTree {
		read.Commit, read.CommitTime = snapshot.Commit.ID, snapshot.CommitTime
	}
	return read
}

// permits reports whether a project may read a repository. As in Argo CD, a repository Secret
// that names the project also grants access, unless sourceRepos denies the repository.
func (r *repositories) permits(p *Project, url string) bool {
	return r.permitted.Get(repositoryKey{project: p, url: url}, func() bool {
		urls := r.spellings(url)
		listed, denied := p.listsRepository(urls)
		return !denied && (listed || slices.ContainsFunc(urls, func(url string) bool { return r.credentials.Grants(p.Name, url) }))
	})
}

// spellings returns the equivalent forms of a URL, any of which sourceRepos may list.
// The root's URL is equivalent to ".", and a registry may be written with or without oci://.
func (r *repositories) spellings(url string) []string {
	switch {
	case url == ".":
		return append([]string{url}, r.root.URLs...)
	case r.root.Is(url):
		return []string{url, "."}
	}
	return []string{url, strings.TrimPrefix(url, "oci://")}
}
