package store

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	core "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/model/object"
)

// witnessStore makes it possible to notice that the state namespace was lost. Usually the tracking annotations on live objects
// show that, but SaaS objects and deleted Jobs leave none. So a ConfigMap, the witness, lists the applications with such objects.
// It is in the namespace "default", which cannot be deleted. If RBAC forbids writing there, no witness is kept.
type witnessStore struct {
	client   client
	recorded memo.Map[object.Owner, struct{}]
}

func (s *witnessStore) configMaps() core.ConfigMapInterface {
	return s.client.cluster.Client().CoreV1().ConfigMaps(metav1.NamespaceDefault)
}

func (s *witnessStore) name(root string) string {
	return "reconciler-witness-" + digest.Of(s.client.namespace+"\x00"+root).Short(16)
}

// Witnessed reports whether Witness has listed an application. If so, and the application has no record, its state was lost.
func (s *Store) Witnessed(ctx context.Context, app object.Owner) (bool, error) {
	witness, err := s.witnesses.configMaps().Get(ctx, s.witnesses.name(app.Root), metav1.GetOptions{})
	if err != nil {
		return false, witnessError(err)
	}
	return witness.Data[addressOf(app).name()] != "", nil
}

// Witness notes outside the state namespace that an application has state. After one success, further calls make no request.
func (s *Store) Witness(ctx context.Context, app object.Owner) error {
	_, err := s.witnesses.recorded.Try(app, func() (struct{}, error) {
		known, err := s.Witnessed(ctx, app)
		if err == nil && !known {
			err = s.witnesses.add(ctx, app)
		}
		return struct{}{}, err
	})
	return err
}

func (s *witnessStore) add(ctx context.Context, app object.Owner) error {
	_, err := s.configMaps().Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: s.name(app.Root), Labels: map[string]string{kindLabel: "witness"},
			Annotations: map[string]string{"reconciler.dev/state-namespace": s.client.namespace},
		},
		Data: map[string]string{addressOf(app).name(): app.App},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return s.patch(ctx, app, strconv.Quote(app.App))
	}
	return witnessError(err)
}

func (s *witnessStore) remove(ctx context.Context, app object.Owner) error {
	s.recorded.Forget(app)
	return s.patch(ctx, app, "null")
}

func (s *witnessStore) patch(ctx context.Context, app object.Owner, value string) error {
	patch := fmt.Appendf(nil, `{"data": {%q: %s}}`, addressOf(app).name(), value)
	_, err := s.configMaps().Patch(ctx, s.name(app.Root), types.MergePatchType, patch, metav1.PatchOptions{})
	return witnessError(err)
}

func witnessError(err error) error {
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	return fmt.Errorf("the witness of the state, in namespace default: %w", err)
}
