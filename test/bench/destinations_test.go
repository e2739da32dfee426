package bench

import (
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// destinations are many clusters on two API servers. Clusters are told apart by URL, so each is a proxy, with a namespace of its own.
type destinations struct {
	*session
	// servers starts with the one that also holds the state.
	servers []*cluster
	proxies []*proxy
	seen    *observer
}

func (s *session) newDestinations() *destinations {
	d := &destinations{session: s, servers: []*cluster{s.newCluster(), s.newCluster()}}
	for _, server := range d.servers {
		server.queueGuestWrites()
	}
	d.home().createNamespace(argoNamespace)
	for i := range s.n / appsPerCluster {
		d.proxies = append(d.proxies, s.newProxy(d.serverOf(i).address))
		d.register(i)
	}
	d.seen = observeEtcd(destinationPrefix, []string{"configmaps"}, d.servers...)
	return d
}

func (d *destinations) home() *cluster { return d.servers[0] }

func (d *destinations) serverOf(i int) *cluster { return d.servers[i%len(d.servers)] }

func (d *destinations) close() {
	for _, p := range d.proxies {
		p.refuse()
	}
	for _, server := range d.servers {
		server.stop()
	}
}

// register creates a destination's namespace and its cluster Secret.
func (d *destinations) register(i int) {
	name := destinationName(i)
	d.serverOf(i).createNamespace(name)
	_, err := d.home().client.CoreV1().Secrets(argoNamespace).Create(d.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"argocd.argoproj.io/secret-type": "cluster"}},
		StringData: map[string]string{
			"name":   name,
			"server": "https://" + d.proxies[i].address,
			"config": fmt.Sprintf(`{"bearerToken": %q, "tlsClientConfig": {"insecure": true}}`, d.serverOf(i).guestToken()),
		},
	}, metav1.CreateOptions{})
	d.check(err)
}

// queueGuestWrites gives the writes to destinations a long queue of their own.
// Hundreds of real clusters would not share one with each other's reads, or with the state and the Leases.
func (c *cluster) queueGuestWrites() {
	name := metav1.ObjectMeta{Name: guest}
	_, err := c.client.FlowcontrolV1().PriorityLevelConfigurations().Create(c.Context(), &flowcontrolv1.PriorityLevelConfiguration{
		ObjectMeta: name,
		Spec: flowcontrolv1.PriorityLevelConfigurationSpec{
			Type: flowcontrolv1.PriorityLevelEnablementLimited,
			Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
				NominalConcurrencyShares: new(int32(20)),
				BorrowingLimitPercent:    new(int32(0)),
				LimitResponse: flowcontrolv1.LimitResponse{
					Type:    flowcontrolv1.LimitResponseTypeQueue,
					Queuing: &flowcontrolv1.QueuingConfiguration{Queues: 1, HandSize: 1, QueueLengthLimit: int32(c.n)},
				},
			},
		},
	}, metav1.CreateOptions{})
	c.check(err)
	_, err = c.client.FlowcontrolV1().FlowSchemas().Create(c.Context(), &flowcontrolv1.FlowSchema{
		ObjectMeta: name,
		Spec: flowcontrolv1.FlowSchemaSpec{
			PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: guest},
			Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
				Subjects: []flowcontrolv1.Subject{{Kind: flowcontrolv1.SubjectKindUser, User: &flowcontrolv1.UserSubject{Name: guest}}},
				ResourceRules: []flowcontrolv1.ResourcePolicyRule{{
					Verbs: []string{"create", "update", "patch"}, APIGroups: []string{""}, Resources: []string{"configmaps"}, Namespaces: []string{"*"},
				}},
			}},
		},
	}, metav1.CreateOptions{})
	c.check(err)
}

// floor writes ConfigMaps through the same proxies, 16 at a time. It keeps no state.
func (d *destinations) floor() (o outcome) {
	var clients []corev1client.ConfigMapInterface
	for i, p := range d.proxies {
		config := rest.CopyConfig(d.serverOf(i).config)
		config.Host = "https://" + p.address
		config.BearerToken = d.serverOf(i).guestToken()
		clients = append(clients, corev1client.NewForConfigOrDie(config).ConfigMaps(destinationName(i)))
	}
	land := func(apps, revision int) cost {
		write := func() {
			var group errgroup.Group
			group.SetLimit(16)
			for app := range apps {
				cluster := clusterOfApp(app)
				object := applycorev1.ConfigMap(appName(app), destinationName(cluster)).WithData(map[string]string{"revision": strconv.Itoa(revision)})
				group.Go(func() error {
					_, err := clients[cluster].Apply(d.Context(), object, metav1.ApplyOptions{FieldManager: "floor"})
					return err
				})
			}
			d.check(group.Wait())
		}
		return costOf(func() usage { return usageOf(d.servers) }, func() time.Duration { return d.seen.time(apps, write) })
	}
	o.first = land(d.n, 0)
	o.base = land(d.n, 1)
	o.one = median(9, func(round int) time.Duration { return land(1, 1+round).took })
	return o
}
