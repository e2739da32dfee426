package fleet

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/saasapi"
)

// link orders SaaS objects by their references to each other, and reports bad references and cycles.
func (r *saasResolver) link() {
	// producers finds the SaaS object that a reference depends on: by the object's own key, or
	// by the key of the connection Secret that it writes.
	producers, renamedTo := map[object.Key]*saasObject{}, map[object.Key]*saasObject{}
	for _, m := range r.members {
		producers[m.Key()] = m
	}
	for _, m := range r.members {
		r.claimConnection(m, producers)
		m.checkRename(producers, renamedTo)
	}
	for _, m := range r.members {
		m.linkInputs(producers)
	}
	acyclic := map[*saasObject]bool{}
	for _, m := range r.members {
		if cycle := m.findCycle(nil, producers, acyclic); cycle != nil {
			m.app.report(finding.In(m.Object, object.At("spec", "valueFrom"), "waits in a circle: %s", strings.Join(cycle, " → ")).WithFix("drop one of the references"))
		}
	}
}

func (r *saasResolver) claimConnection(m *saasObject, producers map[object.Key]*saasObject) {
	if m.spec.Connection == nil {
		return
	}
	at, key := object.At("spec", "writeConnectionSecretToRef"), m.spec.Connection.Secret.Key
	switch declared, isDeclared := r.others[key]; {
	case isDeclared:
		m.app.report(finding.In(m.Object, at, "%s is declared too, at %s", key, declared.object().Position()).WithFix("choose another name"))
	case producers[key] != nil && producers[key].Key() != m.Key():
		m.app.report(finding.In(m.Object, at, "%s writes %s too", producers[key].Key(), key).WithFix("choose another name"))
	case m.app.Project != nil && m.app.Project.Forbids(m.app.Spec.Destination, key) != "":
		m.app.report(finding.In(m.Object, at, "project %s does not permit %s", m.app.Project.Name, key))
	default:
		producers[key] = m
	}
}

func (m *saasObject) checkRename(declared, renamedTo map[object.Key]*saasObject) {
	switch at, from := object.At("spec", "renamedFrom"), m.spec.RenamedFrom; {
	case from == nil:
	case declared[from.Key] != nil:
		m.app.report(finding.In(m.Object, at, "%s is still declared, at %s", from.Key, declared[from.Key].Position()).WithFix("remove one of the two"))
	case renamedTo[from.Key] != nil && renamedTo[from.Key].Key() != m.Key():
		m.app.report(finding.In(m.Object, at, "%s is renamed from it too", renamedTo[from.Key].Key()).WithFix("keep one of them"))
	default:
		renamedTo[from.Key] = m
	}
}

func (m *saasObject) linkInputs(producers map[object.Key]*saasObject) {
	for _, ref := range m.spec.Reads() {
		if producer := producers[ref.Key]; producer != nil && !slices.Contains(m.spec.After, producer.Ref()) {
			m.spec.After = append(m.spec.After, producer.Ref())
		}
	}
	for i, in := range m.spec.Inputs {
		switch producer := producers[in.From.Key]; {
		case !saasapi.Is(in.From.Key):
		case producer == nil:
			m.app.report(undeclared(m.Object, object.At("spec", "valueFrom").Item(i, nil), in.From.Key, maps.Keys(producers)))
		case !m.checkAttribute(object.At("spec", "valueFrom").Item(i, nil).Field("key"), producer, in.Key):
		case !slices.Contains(producer.spec.Used, in.Key):
			producer.spec.Used = append(producer.spec.Used, in.Key)
			slices.Sort(producer.spec.Used)
		}
	}
}

// checkAttribute reports whether the resource type of `of` has the attribute, or has an unknown schema.
// Otherwise it adds an error at m's field `at`.
func (m *saasObject) checkAttribute(at object.Path, of *saasObject, attribute string) bool {
	path := object.ParsePath(attribute)
	if of.attributes == nil || len(path) == 0 || slices.Contains(of.attributes, path[0].Field) {
		return true
	}
	m.app.report(finding.In(m.Object, at, "%s has no attribute %s", of.spec.Type, path[0].Field).WithFix("%s", finding.Suggest(path[0].Field, of.attributes, "")))
	return false
}

func (m *saasObject) checkOwnAttributes() {
	for i, attribute := range m.spec.IgnoreChanges {
		m.checkAttribute(object.At("spec", "ignoreChanges").Item(i, nil), m, attribute)
	}
	for _, attribute := range cmp.Or(m.spec.Connection, &saasapi.Connection{}).Keys {
		m.checkAttribute(object.At("spec", "writeConnectionSecretToRef", "keys"), m, attribute)
	}
}

// findCycle returns the names in a dependency cycle that is reachable from m, or nil.
func (m *saasObject) findCycle(path []string, members map[object.Key]*saasObject, acyclic map[*saasObject]bool) []string {
	name := m.Key().String()
	if i := slices.Index(path, name); i >= 0 {
		return append(path[i:], name)
	}
	for _, ref := range m.spec.After {
		if next := members[ref.Key]; !acyclic[next] {
			if cycle := next.findCycle(append(path, name), members, acyclic); cycle != nil {
				return cycle
			}
		}
	}
	acyclic[m] = true
	return nil
}

const declareIt = "declare it"

// undeclared returns the error for a reference to an undeclared object, with a suggestion if a similar one exists.
func undeclared(o object.Object, at object.Path, key object.Key, declared iter.Seq[object.Key]) finding.Finding {
	var names []string
	fix := declareIt
	for other := range declared {
		switch {
		case other.Kind != key.Kind || other.Group != key.Group || other.Cluster != key.Cluster:
		case other.Namespace == key.Namespace:
			names = append(names, other.Name)
		case other.Name == key.Name:
			fix = "it is in namespace " + other.Namespace
		}
	}
	return finding.In(o, at, "%s is not declared", key).WithFix("%s", finding.Suggest(key.Name, names, fix))
}
