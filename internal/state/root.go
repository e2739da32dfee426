package state

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/object"
	"github.com/reconciler/reconciler/internal/source"
)

// Root is what is remembered of a root that a loop follows.
type Root struct {
	Identity string  `json:"identity"`
	Follows  Follows `json:"follows,omitzero"`
	// Commit, Fingerprint and Projects are as the loop last read them.
	Commit      source.Commit `json:"commit,omitzero"`
	Fingerprint string        `json:"fingerprint,omitempty"`
	Projects    []Project     `json:"projects,omitempty"`
	// Error says why the loop cannot read the root, if so.
	Error string `json:"error,omitempty"`
	// Applies counts manual applies. The loop reads its source again after
	// each, or it could undo a commit that it has not heard of yet.
	Applies int `json:"applies,omitempty"`
	// Readings counts the changes of Commit and Fingerprint. By it a replica knows that another may have read further.
	Readings int `json:"readings,omitempty"`
	// Runs is here, and not with an application, so that it outlasts a move or a rename.
	Runs []Run `json:"runs,omitempty"`
	// Suspension is handed to each application that is first recorded while it lasts.
	Suspension *Suspension `json:"suspension,omitempty"`
	// Forgotten names the applications that were removed while objects kept their marks. Those are no sign of lost state.
	Forgotten []string `json:"forgotten,omitempty"`
}

// Follows is the source of a loop.
type Follows struct {
	// Location is a repository's URL, or a folder that is read as it is on disk.
	Location string `json:"location"`
	Folder   bool   `json:"folder,omitempty"`
	Ref      string `json:"ref,omitempty"`
	Path     string `json:"path,omitempty"`
}

// Same reports whether both read the same thing, under whatever URL.
func (f Follows) Same(o Follows) bool {
	f.Location, o.Location = source.Canonical(f.Location), source.Canonical(o.Location)
	f.Ref, o.Ref = cmp.Or(f.Ref, "HEAD"), cmp.Or(o.Ref, "HEAD")
	return f == o
}

func (f Follows) String() string {
	if f.Folder {
		return "the folder " + f.Location
	}
	return cmp.Or(f.Ref, "HEAD") + " of " + f.Location
}

// Root returns a root's record. It is empty if no loop follows the root.
func (s *Store) Root(ctx context.Context, identity string) (*Root, error) {
	return s.roots.get(ctx, address{root: identity})
}

// RootIn returns a copy of the root's record that a ConfigMap holds, or nil.
func RootIn(u *unstructured.Unstructured) *Root {
	if u == nil {
		return nil
	}
	root, _ := decode[Root](u) // the next read reports it
	return root
}

// Roots returns the records of all the roots that loops follow.
func (s *Store) Roots(ctx context.Context) ([]*Root, error) { return s.roots.all(ctx) }

// UpdateRoot changes a root's record, as Update does an application's.
func (s *Store) UpdateRoot(ctx context.Context, identity string, change func(*Root) error) (*Root, error) {
	_, after, err := s.roots.update(ctx, address{root: identity}, func(r *Root) error {
		r.Identity = identity
		return change(r)
	})
	return after, err
}

// Followed reports whether a loop follows the root.
func (r *Root) Followed() bool { return r.Follows.Location != "" }

// mostForgotten keeps a root's record within a ConfigMap.
const mostForgotten = 2000

// NoteForgotten records that an application's marks may outlive its record. Over the limit, the oldest name goes.
func (s *Store) NoteForgotten(ctx context.Context, app object.Owner) error {
	_, err := s.UpdateRoot(ctx, app.Root, func(r *Root) error {
		if !slices.Contains(r.Forgotten, app.App) {
			r.Forgotten = append(r.Forgotten[max(0, len(r.Forgotten)+1-mostForgotten):], app.App)
		}
		return nil
	})
	return err
}
