package bench

import (
	"fmt"
	"maps"
	"strings"
)

const (
	appsPerCluster = 100
	// clustersPerParent keeps a parent's declarations well within the objects that one source may have.
	clustersPerParent = 50
	destinationPrefix = "cluster"
)

// destinationName names a cluster, its Secret and its namespace.
func destinationName(cluster int) string { return fmt.Sprintf("%s%04d", destinationPrefix, cluster) }

func clusterOfApp(app int) int { return app / appsPerCluster }

func scaleFolder(app int) string {
	return "clusters/" + destinationName(clusterOfApp(app)) + "/" + appName(app)
}

// scaleFiles has a folder with one ConfigMap for each application. The root declares parents, and they declare the applications.
func scaleFiles(n int, url string) map[string]string {
	files := map[string]string{}
	for cluster := range n / appsPerCluster {
		parent := fmt.Sprint("parent", cluster/clustersPerParent)
		files["apps/"+parent+".yaml"] = fmt.Sprintf(scaleApplication, parent, url, "parents/"+parent, "in-cluster", argoNamespace)
		name := destinationName(cluster)
		apps := firstApps(appsPerCluster, cluster)
		var declarations strings.Builder
		for _, app := range apps {
			fmt.Fprintf(&declarations, scaleApplication, appName(app), url, scaleFolder(app), name, name)
		}
		files["parents/"+parent+"/"+name+".yaml"] = declarations.String()
		maps.Copy(files, scaleChange(apps, 0))
	}
	return files
}

// firstApps returns the first so many applications of each of some clusters.
func firstApps(count int, clusters ...int) (apps []int) {
	for _, cluster := range clusters {
		for i := range count {
			apps = append(apps, cluster*appsPerCluster+i)
		}
	}
	return apps
}

func scaleChange(apps []int, revision int) map[string]string {
	files := map[string]string{}
	for _, app := range apps {
		files[scaleFolder(app)+"/settings.yaml"] = scaleConfigMap(app, revision)
	}
	return files
}

func scaleConfigMap(app, revision int) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  revision: \"%d\"\n", appName(app), revision)
}

const scaleApplication = `---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: %s
spec:
  project: default
  source: {repoURL: %q, targetRevision: main, path: %s}
  destination: {name: %s, namespace: %s}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
`
