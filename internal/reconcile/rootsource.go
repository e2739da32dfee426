package reconcile

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/source"
)

// errChangedDuringRead means that a local folder was edited while it was being loaded.
// The folder's watcher triggers a new load once the edits stop.
var errChangedDuringRead = errors.New("the folder is being written to")

// LoadOptions says which root to load, and how.
type LoadOptions struct {
	Source source.Options
	Fleet  fleet.Options
	Scheme *runtime.Scheme
	// Disk caches renders on disk, so that the next command can reuse them. Only commands that apply nothing set it.
	Disk bool
}

// RootSource is the repository or folder of a root, with the caches that make repeated loads fast.
type RootSource struct {
	options LoadOptions
	repos   *source.RepoCache
	loader  *fleet.Loader
}

// Open returns the source of a root. Its background fetching and file watching stop when ctx ends.
func Open(ctx context.Context, options LoadOptions) (*RootSource, error) {
	repos, err := source.Open(ctx, options.Source)
	if err != nil {
		return nil, err
	}
	options.Fleet.Tools.CacheDir, options.Fleet.Refresh = options.Source.CacheDir, options.Source.Poll
	options.Fleet.Changed = nil
	if options.Source.Poll > 0 {
		options.Fleet.Changed = repos.Invalidate
	}
	loader, err := fleet.NewLoader(repos.Root(), options.Scheme, options.Fleet)
	if err == nil && options.Disk && options.Source.Poll == 0 {
		loader.UseDisk()
	}
	return &RootSource{options: options, repos: repos, loader: loader}, err
}

// URL returns the URL of the root's repository, or its folder if it has none.
func (s *RootSource) URL() string { return giturl.Redact(s.repos.Root().URLs[0]) }

// Renders returns how many renders have started.
func (s *RootSource) Renders() int64 { return s.loader.Renders() }

// Close saves the renders on disk, if LoadOptions.Disk is set.
func (s *RootSource) Close() { s.loader.Save() }

// Read loads the fleet. live is nil for commands that use no cluster.
func (s *RootSource) Read(ctx context.Context, live *fleet.Live) (*fleet.Fleet, error) {
	return s.ReadNamed(ctx, live, nil)
}

// ReadNamed is like Read, but if names are given, only those applications are sure to be rendered. See fleet.Loader.LoadOnly.
func (s *RootSource) ReadNamed(ctx context.Context, live *fleet.Live, names []string) (*fleet.Fleet, error) {
	session := s.repos.BeginWith(s.loader.Credentials(live))
	defer session.End()
	f, err := s.loader.LoadOnly(ctx, session, live, names)
	if session.ChangedDuringRead() {
		return nil, errChangedDuringRead
	}
	return f, err
}

// Inspect calls use with an Inspector of the root.
func (s *RootSource) Inspect(ctx context.Context, use func(*fleet.Inspector) error) error {
	session := s.repos.BeginWith(s.loader.Credentials(nil))
	defer session.End()
	inspector, err := s.loader.Inspector(ctx, session)
	if err != nil {
		return err
	}
	return use(inspector)
}

// ReadPair loads the fleet twice, without a cluster: head as it is now, and base as it was at the merge base with revision.
// The second load renders only what differs. If the root cannot be read at the merge base, base is an empty fleet.
func (s *RootSource) ReadPair(ctx context.Context, revision string) (base, head *fleet.Fleet, _ error) {
	session := s.repos.BeginWith(s.loader.Credentials(nil))
	defer session.End()
	now, err := session.Root(ctx)
	if err != nil {
		return nil, nil, err
	}
	then, err := session.MergeBase(ctx, revision)
	if err != nil {
		return nil, nil, err
	}
	session.Pin(now, revision)
	head, err = s.loader.Load(ctx, session, nil)
	if session.ChangedDuringRead() {
		return nil, nil, errChangedDuringRead
	} else if err != nil {
		return nil, nil, err
	}
	session.Pin(then, revision)
	base, err = s.loader.Load(ctx, session, nil)
	if _, unreadable := errors.AsType[*fleet.RootError](err); unreadable {
		return &fleet.Fleet{Commit: then.Commit, Root: &fleet.App{Application: &api.Application{}}}, head, nil
	}
	return base, head, err
}

// Watch calls run now, and again after each change to the source, until ctx ends. The source must have a Poll interval above zero.
func (s *RootSource) Watch(ctx context.Context, run func() error, failed func(error)) {
	for {
		if err := run(); err != nil && !errors.Is(err, errChangedDuringRead) && ctx.Err() == nil {
			failed(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.repos.Changes():
		}
	}
}

func (s *RootSource) follows() state.Follows {
	root, values := s.repos.Root(), strings.Join(s.options.Fleet.Values, ",")
	if root.IsFolder() {
		return state.Follows{Location: root.Folder(), Folder: true, Values: values}
	}
	return state.Follows{Location: giturl.Redact(root.Location()), Ref: root.Ref, Path: root.Dir, Values: values}
}

// arguments returns the source as the user has typed it.
func (s *RootSource) arguments() string {
	typed := s.options.Source
	return state.Follows{Location: giturl.Redact(typed.Location), Ref: typed.Ref, Path: typed.Path, Values: s.follows().Values}.Arguments()
}

// Commit returns the commit that the root is at, or its ancestor such as ~2.
func (s *RootSource) Commit(ctx context.Context, ancestry string) (object.Commit, error) {
	session := s.repos.BeginWith(s.loader.Credentials(nil))
	defer session.End()
	snapshot, err := session.Root(ctx)
	if err == nil && ancestry != "" {
		snapshot, err = session.MergeBase(ctx, snapshot.Commit.ID+ancestry)
	}
	if err != nil {
		return object.Commit{}, err
	}
	return snapshot.Commit, nil
}

// Includes reports whether the root's commit is, or comes after, the one whose ID starts with id.
func (s *RootSource) Includes(ctx context.Context, id string) (bool, error) {
	session := s.repos.BeginWith(s.loader.Credentials(nil))
	defer session.End()
	base, err := session.MergeBase(ctx, id)
	return err == nil && strings.HasPrefix(base.Commit.ID, id), err
}

// Undone returns a file in which the root's commit has reverted or overwritten an earlier commit's change, or "".
func (s *RootSource) Undone(ctx context.Context, id string) (string, error) {
	session := s.repos.BeginWith(s.loader.Credentials(nil))
	defer session.End()
	now, err := session.Root(ctx)
	if err != nil {
		return "", err
	}
	after, err := session.MergeBase(ctx, id)
	if err != nil {
		return "", err
	}
	before, err := session.MergeBase(ctx, id+"^")
	if err != nil {
		return "", err
	}
	return now.Undone(before, after), nil
}

// loadFollowed loads the latest commit of the source that the root's controller syncs.
// If the user's checkout has its own URL for that repository, such as an SSH URL, that one is used, since the user has credentials for it.
func (e *Engine) loadFollowed(ctx context.Context, s *RootSource, follows state.Follows) (*fleet.Fleet, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options := s.options
	options.Source.Location, options.Source.Ref, options.Source.Path = follows.Location, cmp.Or(follows.Ref, "HEAD"), follows.Path
	options.Source.Checkouts, options.Source.Poll = nil, 0
	options.Fleet.Values = follows.ValuesFiles()
	for _, url := range s.repos.Root().URLs {
		if giturl.Canonical(url) == giturl.Canonical(follows.Location) {
			options.Source.Location = url
			break
		}
	}
	followed, err := Open(ctx, options)
	if err != nil {
		return nil, err
	}
	return e.load(ctx, followed)
}
