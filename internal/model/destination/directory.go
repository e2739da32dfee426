// Package destination resolves the clusters that applications target, from Argo CD's cluster Secrets and from kubeconfig
// contexts.
package destination

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/base/giturl"
	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

// ErrUnknown means that no cluster Secret or kubeconfig context describes a cluster.
var ErrUnknown = errors.New("no cluster Secret or kubeconfig context has it")

// Cluster is a named cluster with its credentials and restrictions. One server may have several names.
type Cluster struct {
	Name, Server string
	Site         object.Site
	// Secret is the name of the cluster Secret, if there is one.
	Secret              string
	Labels, Annotations map[string]string
	Project             string
	// Namespaces, if not empty, are the only namespaces that may be managed.
	Namespaces       []string
	ClusterResources bool

	// Context is the kubeconfig context that supplies the credentials. If it is empty, Login holds the Secret's credentials.
	Context string
	Login   *Login

	// Paused is true if the Secret has the skip-reconcile annotation.
	Paused bool
	// Guessed is true for a placeholder: no Secret or context describes the cluster, so only the requested name or URL is known.
	Guessed bool

	// problem, if set, says why the cluster cannot be used.
	problem string
}

// Forbids returns why the namespaces and clusterResources of the cluster Secret do not allow an object, or "" if they allow it.
func (c Cluster) Forbids(key object.Key) string {
	switch {
	case len(c.Namespaces) == 0, key.Namespace == "" && c.ClusterResources, slices.Contains(c.Namespaces, key.Namespace):
		return ""
	case key.Namespace == "":
		return fmt.Sprintf("cluster %s is limited to some namespaces, and its clusterResources is not true", c.Name)
	}
	return fmt.Sprintf("cluster %s is limited to the namespaces %s", c.Name, strings.Join(c.Namespaces, ", "))
}

// Context is a kubeconfig context.
type Context struct{ Name, Server string }

// KubeconfigInfo holds the inputs of a Directory other than cluster Secrets, chiefly the kubeconfig's contexts.
type KubeconfigInfo struct {
	Home Context
	// Contexts is sorted by name.
	Contexts []Context
	// Lenient makes Resolve return a placeholder for an unknown cluster. It is for commands that never connect to destinations.
	Lenient bool
	// SecretsErr is the error from reading the management cluster's Secrets, if any.
	SecretsErr error
}

// Directory lists the known clusters. It is immutable.
type Directory struct {
	KubeconfigInfo
	// clusters starts with the clusters from Secrets, which take precedence over contexts.
	clusters []Cluster
	// byName, byServer and byAddress hold positions in clusters.
	byName, byServer, byAddress map[string][]int
	pausedBy                    map[object.Site]string
}

// NewDirectory builds a directory from the cluster Secrets among the objects of the Argo CD namespace.
// A Secret that is declared in Git overrides the live Secret of the same name.
func NewDirectory(live, declared []object.Object, s KubeconfigInfo) *Directory {
	d := &Directory{KubeconfigInfo: s, byName: map[string][]int{}, byServer: map[string][]int{}, byAddress: map[string][]int{}, pausedBy: map[object.Site]string{}}
	secrets := map[string]Cluster{}
	for _, o := range live {
		if IsSecret(o) {
			// Only a Secret that we did not apply may run a credential plugin. Otherwise a commit could run programs on this machine.
			trusted := object.Annotation(o.Unstructured, object.RootAnnotation) == ""
			secrets[o.GetName()] = d.read(o, trusted, Cluster{})
		}
	}
	for _, o := range declared {
		if IsSecret(o) {
			secrets[o.GetName()] = d.read(o, false, secrets[o.GetName()])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		d.add(secrets[name])
	}
	if !slices.ContainsFunc(d.clusters, func(c Cluster) bool { return c.Server == api.HomeServer }) {
		d.add(Cluster{Name: api.HomeName, Server: api.HomeServer})
	}
	for _, context := range append([]Context{s.Home}, s.Contexts...) {
		if context.Name != "" && len(d.named(context.Name)) == 0 {
			d.add(Cluster{Name: context.Name, Server: context.Server, Context: context.Name})
		}
	}
	return d
}

// read parses a cluster Secret. Without usable credentials, it falls back to those of the live Secret, and then to the
// kubeconfig context with the cluster's name.
func (d *Directory) read(o object.Object, trusted bool, live Cluster) Cluster {
	c, _ := readSecret(o)
	// A pause that was set with kubectl annotate also counts for a Secret that is declared in Git.
	c.Paused = c.Paused || live.Paused
	refused := c.Login.runsProgram() && !trusted
	switch {
	case c.problem != "" || c.Server == api.HomeServer || (c.Login.hasCredentials() && !refused):
	case live.Server == c.Server && live.problem == "" && live.Login.hasCredentials():
		c.Login, c.Context = live.Login, live.Context
	case slices.ContainsFunc(d.Contexts, func(context Context) bool { return context.Name == c.Name }):
		c.Context = c.Name
	case refused && !d.Lenient:
		c.problem = fmt.Sprintf("Secret %s runs a program, and comes from a repository; create it by other means, or add a kubeconfig context named %s", c.Secret, c.Name)
	}
	return c
}

// add appends a cluster and sets its Site. All names of one API server get the same Site.Cluster, so that switching
// an application from one name to another does not prune its objects.
func (d *Directory) add(c Cluster) {
	address := d.address(c)
	earlier := d.byAddress[address]
	switch {
	case c.Server == api.HomeServer || (c.Context != "" && c.Context == d.Home.Name):
	case d.Home.Server != "" && address == d.Home.Server:
		c.Site = object.Site{Via: c.Name}
	case len(earlier) > 0:
		c.Site = object.Site{Cluster: d.clusters[earlier[0]].Site.Cluster, Via: c.Name}
	default:
		c.Site = object.Site{Cluster: c.Name}
	}
	d.byName[c.Name] = append(d.byName[c.Name], len(d.clusters))
	d.byServer[c.Server] = append(d.byServer[c.Server], len(d.clusters))
	d.byAddress[address] = append(earlier, len(d.clusters))
	if c.Paused && d.pausedBy[c.Site] == "" {
		d.pausedBy[c.Site] = c.Secret
	}
	d.clusters = append(d.clusters, c)
}

// address returns the URL that a cluster's requests are sent to.
func (d *Directory) address(c Cluster) string {
	if i := slices.IndexFunc(d.Contexts, func(context Context) bool { return context.Name == c.Context }); i >= 0 {
		return d.Contexts[i].Server
	}
	return c.Server
}

func (d *Directory) named(name string) []Cluster { return d.at(d.byName[name]) }

func (d *Directory) at(positions []int) (found []Cluster) {
	for _, i := range positions {
		found = append(found, d.clusters[i])
	}
	return found
}

// Registered returns the clusters that have a Secret, and the management cluster.
func (d *Directory) Registered() []Cluster {
	return slices.DeleteFunc(slices.Clone(d.clusters), func(c Cluster) bool { return c.Secret == "" && c.Server != api.HomeServer })
}

// Resolve finds a destination's cluster by name, or by URL if the destination has no name.
func (d *Directory) Resolve(to api.Destination) (Cluster, error) {
	server, found := strings.TrimRight(to.Server, "/"), d.named(to.Name)
	if to.Name == api.HomeName && len(found) == 0 {
		to.Name, server = "", api.HomeServer
	}
	if to.Name == "" {
		found = d.at(d.byServer[server])
	}
	name := cmp.Or(to.Name, giturl.Redact(server))
	switch {
	case len(found) > 1 && to.Name != "":
		return Cluster{}, fmt.Errorf("the Secrets %s and %s both describe cluster %s; rename one", found[0].Secret, found[1].Secret, name)
	case len(found) > 0 && found[0].problem != "":
		return Cluster{}, fmt.Errorf("cluster %s cannot be used: %s", name, found[0].problem)
	case len(found) > 0:
		return found[0], nil
	case d.Lenient:
		return Cluster{Name: to.Name, Server: server, Site: object.Site{Cluster: name}, Guessed: true}, nil
	case d.SecretsErr != nil:
		return Cluster{}, fmt.Errorf("cluster %s is in no kubeconfig context, and %w", name, d.SecretsErr)
	}
	var names []string
	for _, c := range d.clusters {
		names = append(names, c.Name)
	}
	return Cluster{}, fmt.Errorf("cluster %s is not known: %w; %s", name, ErrUnknown, finding.Suggest(name, names, "add one"))
}

// PausedBy returns the name of the Secret that pauses syncs to a site, or "".
func (d *Directory) PausedBy(site object.Site) string { return d.pausedBy[site] }

// At returns the cluster for a site, such as one that was stored in an application's record.
func (d *Directory) At(site object.Site) (Cluster, error) {
	if site == (object.Site{}) {
		return Cluster{Name: api.HomeName, Server: api.HomeServer}, nil
	}
	return d.Resolve(api.Destination{Name: cmp.Or(site.Via, site.Cluster)})
}
