package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/state"
	"github.com/reconciler/reconciler/internal/model/target"
)

const (
	kindLabel     = state.Label
	appAnnotation = "reconciler.dev/application"
)

// address identifies a stored record of a root. If app is set, it is that application's record.
// If topic is set, it is an extra record such as "tokens". If neither is set, it is the root's own record.
type address struct{ root, app, topic string }

func addressOf(app object.Owner) address { return address{root: app.Root, app: app.App} }

// name returns the record's object name, which is short enough for a label value.
func (a address) name() string {
	readable := cmp.Or(a.topic, "root") + "-" + a.root
	if a.app != "" {
		readable = "app-" + a.app
	}
	return hashedName(strings.ToLower(readable), 44, digest.Of(a.root+"\x00"+a.app))
}

// hashedName returns a valid object name with a readable prefix and a unique suffix.
func hashedName(prefix string, maxPrefix int, sum digest.Sum) string {
	prefix = withDashes(prefix)
	return strings.TrimRight(prefix[:min(len(prefix), maxPrefix)], "-") + "-" + sum.Short(16)
}

// withDashes replaces each run of characters other than a to z and digits with one dash.
func withDashes(text string) string {
	name := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if ('a' <= c && c <= 'z') || ('0' <= c && c <= '9') {
			name = append(name, c)
		} else if len(name) == 0 || name[len(name)-1] != '-' {
			name = append(name, '-')
		}
	}
	return string(name)
}

// configMapStore keeps values of one type as JSON, one per ConfigMap.
type configMapStore[T any] struct {
	client  client
	kind    string
	decoded decodedCache[T]
}

// get returns the value at an address, or the zero value if nothing is stored. The caller must not modify it.
func (s *configMapStore[T]) get(ctx context.Context, a address) (*T, error) {
	u, err := s.client.get(ctx, s.client.configMapRef(a))
	if err != nil {
		return nil, err
	}
	return s.decoded.get(u)
}

func (s *configMapStore[T]) all(ctx context.Context) ([]*T, error) {
	configMaps, err := s.client.list(ctx, "ConfigMap", s.kind)
	if err != nil {
		return nil, err
	}
	return s.decoded.all(configMaps)
}

// update is an optimistic read-modify-write. It retries after a conflict, and skips the write if nothing changed.
func (s *configMapStore[T]) update(ctx context.Context, a address, change func(*T) error) (before, after *T, err error) {
	for {
		before, after, err = s.tryUpdate(ctx, a, change)
		if !errors.Is(err, target.ErrChanged) {
			return before, after, err
		}
	}
}

func (s *configMapStore[T]) tryUpdate(ctx context.Context, a address, change func(*T) error) (before, after *T, err error) {
	current, err := s.client.get(ctx, s.client.configMapRef(a))
	if err != nil {
		return nil, nil, err
	}
	if before, err = s.decoded.get(current); err != nil {
		return nil, nil, err
	}
	after, _ = decode[T](current) // a copy that change may modify; decoding has just succeeded above
	if err := change(after); err != nil {
		return nil, nil, err
	}
	encoded, err := json.Marshal(after)
	if stored, _ := recordJSON(current); err != nil || bytes.Equal(encoded, stored) {
		return before, after, err
	}
	next := s.newConfigMap(a, encoded)
	if current != nil {
		next.SetResourceVersion(current.GetResourceVersion())
	}
	if err := s.client.save(ctx, next); err != nil {
		return nil, nil, err
	}
	return before, after, nil
}

func (s *configMapStore[T]) newConfigMap(a address, record []byte) *unstructured.Unstructured {
	u := s.client.configMapRef(a).Stub()
	u.SetLabels(map[string]string{kindLabel: s.kind})
	u.SetAnnotations(map[string]string{object.RootAnnotation: a.root, appAnnotation: a.app})
	putRecord(u, record)
	return u
}
