package state

import (
	"slices"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/target"
)

// Created records that an object was created, for objects whose absence from the cluster does not mean that they are missing:
// a SaaS object, a run-once object, or a Job that is deleted after it finishes.
type Created struct {
	object.Key
	// Digest and Failure are for a Job that is deleted after it finishes. Digest is the hash of its content. Failure is its error, if any.
	Digest  string `json:"digest,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// CreatedList lists an application's Created entries. It is immutable: With returns a copy.
type CreatedList []Created

// Find returns the entry of an object.
func (l CreatedList) Find(key object.Key) (Created, bool) {
	if i := slices.IndexFunc(l, func(m Created) bool { return m.Key == key }); i >= 0 {
		return l[i], true
	}
	return Created{}, false
}

// ByKey returns the entries by their objects, for a caller that looks up many.
func (l CreatedList) ByKey() map[object.Key]Created {
	entries := make(map[object.Key]Created, len(l))
	for _, created := range l {
		entries[created.Key] = created
	}
	return entries
}

// With returns the list with an entry added or replaced.
func (l CreatedList) With(created Created) CreatedList {
	if i := slices.IndexFunc(l, func(m Created) bool { return m.Key == created.Key }); i >= 0 {
		return slices.Replace(slices.Clone(l), i, i+1, created)
	}
	return append(slices.Clip(l), created)
}

// Health returns Degraded if a Job in the list has failed, even if the Job has been deleted since. Otherwise it returns Healthy.
func (l CreatedList) Health() target.Health {
	for _, m := range l {
		if m.Failure != "" {
			return target.Health{Status: target.Degraded, Object: m.String(), Message: m.Failure}
		}
	}
	return target.Health{Status: target.Healthy}
}
