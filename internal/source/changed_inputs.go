package source

import (
	"path"
	"strings"

	"github.com/reconciler/reconciler/internal/base/tags"
)

func (op fileOp) tag(repo string) tags.Tag { return tags.Of(repo, string(op.kind), op.name) }

// AnyChange returns the tag that every commit to a repository has. See Snapshot.ChangedSince.
func AnyChange(repo string) tags.Tag { return tags.Of(repo) }

// Listing returns the tag that a commit has if it adds an entry to a folder, or removes one.
func Listing(repo, dir string) tags.Tag { return fileOp{opList, dir}.tag(repo) }

// Tags returns the tags of the commits that may change the inputs. repo is the Repo of the snapshot that they were read in.
func (in Inputs) Tags(repo string) []tags.Tag {
	all := make([]tags.Tag, 0, len(in))
	for i := range in.all() {
		switch {
		case !i.direct:
			all = append(all, AnyChange(repo))
		case strings.HasPrefix(string(i.kind), string(opListExt)): // the folder may also come or go without any such entry
			all = append(all, i.tag(repo), fileOp{opStat, i.name}.tag(repo))
		default:
			all = append(all, i.tag(repo))
		}
	}
	return all
}

// IsDirect reports whether the inputs depend on the commit's own tree alone: no read has failed, or gone through a submodule or a link.
func (in Inputs) IsDirect() bool { return !in.contains(func(i input) bool { return !i.direct }) }

// ChangedSince returns the tags of the inputs that differ in an earlier snapshot of the same repository.
// known is false if the two cannot be compared, as for a folder on disk.
func (s *Snapshot) ChangedSince(earlier *Snapshot) (changed []tags.Tag, known bool) {
	paths, known := s.changesSince(earlier.Tree())
	if !known || s.Repo != earlier.Repo {
		return nil, false
	}
	if len(paths) > 0 {
		s.cache.news.Store(&paths)
	}
	if s.Commit != earlier.Commit {
		changed = append(changed, AnyChange(s.Repo))
	}
	for name, kind := range paths {
		changed = append(changed, fileOp{opRead, name}.tag(s.Repo))
		if kind == replaced {
			changed = append(changed, fileOp{opStat, name}.tag(s.Repo), Listing(s.Repo, name), Listing(s.Repo, path.Dir(name)))
			changed = append(changed, fileOp{opListExt + opKind(path.Ext(name)), path.Dir(name)}.tag(s.Repo))
		}
	}
	return changed, true
}
