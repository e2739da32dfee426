package state

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconciler/reconciler/internal/object"
	"github.com/reconciler/reconciler/internal/render/generated"
	"github.com/reconciler/reconciler/internal/target"
)

const ledgerKind = "generated"

func (s *Store) ledgerRef(app object.Owner) object.Ref {
	name := ledgerKind + strings.TrimPrefix(addressOf(app).name(), "app")
	return object.Ref{Key: object.Key{Kind: "Secret", Namespace: s.namespace, Name: name}, Version: "v1"}
}

// HoldsLedgers reports whether an object keeps an application's generated values.
func HoldsLedgers(u *unstructured.Unstructured) bool { return object.Label(u, kindLabel) == ledgerKind }

// Ledgers returns the values that an application's charts have generated.
func (s *Store) Ledgers(ctx context.Context, app object.Owner) (generated.Ledgers, error) {
	u, err := s.cluster.Get(ctx, s.ledgerRef(app))
	if u == nil {
		return nil, s.fault("read", err)
	}
	return ledgersIn(u)
}

func ledgersIn(u *unstructured.Unstructured) (ledgers generated.Ledgers, _ error) {
	format, _ := object.Value(u, "format")
	if err := checkFormat(object.KeyOf(u), format); err != nil {
		return nil, err
	}
	zipped, _ := object.Value(u, "ledgers")
	text, err := Unzip([]byte(zipped))
	if err == nil {
		err = json.Unmarshal(text, &ledgers)
	}
	return ledgers, damaged(u, err)
}

// SaveLedgers replaces the ledgers that next was made from. It fails with target.ErrChanged if others are stored.
func (s *Store) SaveLedgers(ctx context.Context, app object.Owner, from, next generated.Ledgers) error {
	ref := s.ledgerRef(app)
	u, err := s.cluster.Get(ctx, ref)
	var stored generated.Ledgers
	if u != nil {
		stored, err = ledgersIn(u)
	}
	if err != nil {
		return s.fault("read", err)
	}
	same := func(a, b *generated.Ledger) bool { return bytes.Equal(a.Encode(), b.Encode()) }
	changed := false
	for source, ledger := range next {
		if !same(stored[source], ledger) && !same(stored[source], from[source]) {
			return s.fault("write", target.ErrChanged)
		}
		changed = changed || !same(stored[source], ledger)
	}
	if !changed {
		return nil
	}
	text, _ := json.Marshal(next) // it is plain data
	secret := &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ref.Namespace, Name: ref.Name, Labels: map[string]string{kindLabel: ledgerKind},
			Annotations: map[string]string{object.RootAnnotation: app.Root, appAnnotation: app.App},
		},
		Type: "reconciler.dev/generated", Data: map[string][]byte{"format": []byte(Format), "ledgers": s.zipper.zip(text)},
	}
	if u != nil {
		secret.ResourceVersion = u.GetResourceVersion()
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(secret) // it is an API type
	return s.fault("write", s.save(ctx, &unstructured.Unstructured{Object: content}))
}

func (s *Store) dropLedgers(ctx context.Context, app object.Owner) error {
	u, err := s.cluster.Get(ctx, s.ledgerRef(app))
	if u != nil {
		err = s.cluster.Remove(ctx, u)
	}
	return s.fault("write", err)
}
