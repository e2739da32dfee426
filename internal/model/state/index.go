package state

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/tags"
	"github.com/reconciler/reconciler/internal/model/object"
)

// Summary is what the Index keeps of a record.
type Summary struct {
	Name, Set string
	Step      int
	Blank     bool
	// Inventory is the KeySum of the inventory, and Application a hash of the stored Application.
	Inventory   uint64
	Application string
	// Kinds lists the kinds in the inventory, once for each namespace. It lists cluster-scoped objects by name.
	Kinds []object.Key

	// render is the tag of the render that is declared and synced with no approval pending, or 0. commit is the tag of that sync's commit.
	render, commit tags.Tag
	tags           []tags.Tag
}

// AtRest reports whether a render is declared and synced, with nothing left to approve, since before the given commit.
func (s *Summary) AtRest(render, commit string) bool {
	return s.render == tags.Of(render) && s.commit != tags.Of(commit)
}

// KeySum returns a hash of some objects' keys that does not depend on their order.
func KeySum(refs []object.Ref) (sum uint64) {
	for _, ref := range refs {
		sum += uint64(ref.Tag(""))
	}
	return sum
}

func summarize(r *Record) *Summary {
	application := digest.JSON(r.Application)
	s := &Summary{
		Name: r.Name, Set: r.Set, Step: r.Step, Blank: r.IsBlank(),
		Inventory: KeySum(r.Inventory), Application: string(application[:8]),
	}
	if r.SyncedTo(r.Declared) && r.Status.Digest == "" {
		s.render, s.commit = tags.Of(r.Declared), tags.Of(r.Synced.Commit.ID)
	}
	if r.Parent != "" {
		s.tags = append(s.tags, tags.Of("parent", r.Parent))
	}
	if r.Set != "" {
		s.tags = append(s.tags, tags.Of("set", r.Set))
	}
	for _, name := range r.Application.Spec.DependsOn {
		s.tags = append(s.tags, tags.Of("depends on", name))
	}
	for _, created := range r.Created {
		s.tags = append(s.tags, created.Tag("created"))
	}
	kinds := map[object.Key]bool{}
	for _, ref := range r.Inventory {
		key := ref.Key
		if key.Namespace != "" {
			key.Name = ""
		}
		kinds[key] = true
		s.tags = append(s.tags, ref.NamespaceKey().Tag("namespace"))
	}
	s.Kinds = slices.AppendSeq(make([]object.Key, 0, len(kinds)), maps.Keys(kinds))
	slices.Sort(s.tags)
	s.tags = slices.Clone(slices.Compact(s.tags))
	return s
}

// Index finds records without decoding them all. It is safe for concurrent use, and its zero value is empty.
// Its searches return sorted names, and may return a few too many, so check each record.
type Index struct {
	mu    sync.RWMutex
	roots map[string]*rootIndex
}

type rootIndex struct {
	summaries map[string]*Summary
	tags      tags.Index
}

// Put adds or replaces a record.
func (x *Index) Put(r *Record) { x.set(r.Owner(), summarize(r)) }

// Delete removes an application's record.
func (x *Index) Delete(app object.Owner) { x.set(app, nil) }

func (x *Index) set(app object.Owner, s *Summary) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.roots == nil {
		x.roots = map[string]*rootIndex{}
	}
	root := x.roots[app.Root]
	if root == nil {
		root = &rootIndex{summaries: map[string]*Summary{}, tags: tags.New()}
		x.roots[app.Root] = root
	}
	root.tags.Replace(app.App, cmp.Or(root.summaries[app.App], &Summary{}).tags, cmp.Or(s, &Summary{}).tags)
	root.summaries[app.App] = s
	if s == nil {
		delete(root.summaries, app.App)
	}
	if len(root.summaries) == 0 {
		delete(x.roots, app.Root)
	}
}

// Roots returns the roots that have records.
func (x *Index) Roots() []string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Sorted(maps.Keys(x.roots))
}

// Summaries returns the summaries of a root's records, in no order.
func (x *Index) Summaries(root string) []*Summary {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Collect(maps.Values(cmp.Or(x.roots[root], &rootIndex{}).summaries))
}

// Names returns the sorted names of a root's recorded applications.
func (x *Index) Names(root string) []string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Sorted(maps.Keys(cmp.Or(x.roots[root], &rootIndex{}).summaries))
}

// Summary returns the summary of an application's record, or nil.
func (x *Index) Summary(app object.Owner) *Summary {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return cmp.Or(x.roots[app.Root], &rootIndex{}).summaries[app.App]
}

func (x *Index) find(root string, tag tags.Tag) []string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.roots[root] == nil {
		return nil
	}
	return x.roots[root].tags.Names(tag)
}

// Children names the applications that a parent declared.
func (x *Index) Children(parent object.Owner) []string {
	return x.find(parent.Root, tags.Of("parent", parent.App))
}

// Dependents names the applications whose dependsOn lists another.
func (x *Index) Dependents(app object.Owner) []string {
	return x.find(app.Root, tags.Of("depends on", app.App))
}

// Members names the applications that an ApplicationSet generated.
func (x *Index) Members(root, set string) []string { return x.find(root, tags.Of("set", set)) }

// Creators names the applications whose Created lists an object.
func (x *Index) Creators(root string, key object.Key) []string {
	return x.find(root, key.Tag("created"))
}

// InNamespace names the applications that have objects in a Namespace. A key without a name stands for cluster-scoped objects.
func (x *Index) InNamespace(root string, namespace object.Key) []string {
	return x.find(root, namespace.Tag("namespace"))
}
