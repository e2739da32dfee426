package bench

import (
	"bufio"
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
)

const (
	stateNamespace = "reconciler-system"
	argoNamespace  = "argocd"
	// guest is a second user, as whom the contender reaches a server that stands in for other clusters.
	guest = "guest"
)

// cluster is kube-apiserver on etcd, with no controllers.
type cluster struct {
	*session
	address, token string
	config         *rest.Config
	client         kubernetes.Interface
	server         process
	etcd           *embed.Etcd
	stateWritten   atomic.Pointer[time.Time]
	stop           func()
}

func (s *session) newCluster() *cluster {
	dir := s.TempDir()
	etcd := s.startEtcd(dir)
	c := &cluster{session: s, address: s.freeAddress(), token: rand.Text(), etcd: etcd}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.check(err)
	keyText, err := keyutil.MarshalPrivateKeyToPEM(key)
	s.check(err)
	s.check(os.WriteFile(filepath.Join(dir, "key"), keyText, 0o600))
	tokens := fmt.Appendf(nil, "%[1]s,contender,1\nadmin-%[1]s,admin,2,system:masters\n%[2]s,%[3]s,3\n", c.token, c.guestToken(), guest)
	s.check(os.WriteFile(filepath.Join(dir, "tokens"), tokens, 0o600))
	_, port, _ := net.SplitHostPort(c.address)
	server := exec.Command("kube-apiserver", "--etcd-servers=http://"+etcd.Clients[0].Addr().String(), "--cert-dir=.",
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port, "--endpoint-reconciler-type=none",
		"--token-auth-file=tokens", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-key-file=key", "--service-account-signing-key-file=key", "--service-account-issuer=https://bench.example")
	server.Dir = dir
	kill := s.background(server)
	c.server = process(server.Process.Pid)
	c.stop = s.once(func() {
		kill()
		etcd.Close()
		_ = os.RemoveAll(dir) // a run has many
	})
	c.watchState()
	c.connect()
	return c
}

func (c *cluster) guestToken() string { return guest + "-" + c.token }

func (c *cluster) usage() usage { return usageOf([]*cluster{c}) }

func (c *cluster) createNamespace(name string) {
	_, err := c.client.CoreV1().Namespaces().Create(c.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	c.check(err)
}

func (c *cluster) connect() {
	c.config = &rest.Config{Host: "https://" + c.address, BearerToken: "admin-" + c.token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}
	c.client = kubernetes.NewForConfigOrDie(c.config)
	c.await("the API server", func() bool {
		return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(c.Context()).Error() == nil
	})
	c.createNamespace(namespace)
	_, err := c.client.RbacV1().ClusterRoleBindings().Create(c.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "contender"},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: "contender"}, {Kind: "User", Name: guest}}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
	}, metav1.CreateOptions{})
	c.check(err)
	time.Sleep(2 * time.Second) // it is still filling its own caches
}

// kubeconfig returns a file that reaches the cluster, with that much added to each round trip.
func (c *cluster) kubeconfig(latency time.Duration) string {
	address := c.address
	if latency > 0 {
		address = c.delay(address, latency/2)
	}
	file := filepath.Join(c.TempDir(), "kubeconfig")
	c.check(os.WriteFile(file, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: bench,
 clusters: [{name: bench, cluster: {server: "https://%s", insecure-skip-tls-verify: true}}],
 users: [{name: bench, user: {token: %s}}], contexts: [{name: bench, context: {cluster: bench, user: bench, namespace: %s}}]}
`, address, c.token, namespace), 0o600))
	return file
}

// requests counts the contender's. All others are exempt from flow control.
func (c *cluster) requests() float64 {
	metrics, err := c.client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(c.Context())
	c.check(err)
	return sum(metrics, `apiserver_flowcontrol_dispatched_requests_total{flow_schema="global-default",priority_level="global-default"}`)
}

// sum adds up the series of a metric.
func sum(metrics []byte, name string) (total float64) {
	for lines := bufio.NewScanner(bytes.NewReader(metrics)); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ") {
			value, _ := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64) // Prometheus wrote it
			total += value
		}
	}
	return total
}
