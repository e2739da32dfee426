package bench

import (
	"fmt"
	"maps"
	"strings"
)

// role is what sets an application of the mixed fleet apart. Each has the usual five objects, in a namespace of its own.
type role int

const (
	rolePlain role = iota
	// roleWarned has a sync option that gets a warning.
	roleWarned
	// roleSaaS has a random string too, which is written to a Secret.
	roleSaaS
	// roleWaiting depends on the application before it, whose Deployment never becomes healthy here.
	roleWaiting
	// roleGenerated comes from an ApplicationSet.
	roleGenerated
)

// roleOf repeats every 25 applications: 1 has SaaS objects, 3 wait, 3 have warnings, and 5 are generated.
func roleOf(i int) role {
	switch place := i % 25; {
	case place == 1:
		return roleSaaS
	case place%10 == 3:
		return roleWaiting
	case place%10 == 4:
		return roleWarned
	case place%5 == 0:
		return roleGenerated
	}
	return rolePlain
}

// plainApp is the index of a plain application on which none depends.
const plainApp = 6

// countRole counts among the applications from one index up to another.
func countRole(r role, from, to int) (count int) {
	for i := from; i < to; i++ {
		if roleOf(i) == r {
			count++
		}
	}
	return count
}

// mixedObjects is how many objects those applications have in the cluster.
func mixedObjects(from, to int) int {
	return 5*(to-from-countRole(roleWaiting, from, to)) + countRole(roleSaaS, from, to)
}

func mixedFolder(i int) string {
	if roleOf(i) == roleGenerated {
		return "generated/" + appName(i)
	}
	return "overlays/" + appName(i)
}

func mixedFiles(n int, url string) map[string]string {
	files := kustomizeBase(0)
	files["apps/root.yaml"] = fmt.Sprintf(mixedRoot, n, url)
	for i := range n {
		folder := mixedFolder(i)
		for name, text := range kustomizeOverlay(appName(i), 0) {
			files[strings.Replace(name, "overlays/"+appName(i), folder, 1)] = text
		}
		if roleOf(i) == roleSaaS {
			// Kustomize would put the prefix on the Provider's name, and not on the reference to it.
			files[folder+"/saas/objects.yaml"] = saasObjects
		}
		if roleOf(i) != roleGenerated {
			maps.Copy(files, mixedDeclaration(i, url, ""))
		}
	}
	return files
}

// mixedDeclaration returns an Application's file. The settings are added to its source.
func mixedDeclaration(i int, url, settings string) map[string]string {
	source := func(folder string) string {
		return fmt.Sprintf("{repoURL: %q, targetRevision: main, path: %s%s}", url, folder, settings)
	}
	sources := "source: " + source(mixedFolder(i))
	var options, dependency string
	switch roleOf(i) {
	case roleSaaS:
		sources = fmt.Sprintf("sources: [%s, %s]", source(mixedFolder(i)), source(mixedFolder(i)+"/saas"))
	case roleWarned:
		options = ", ServerSideApply=false"
	case roleWaiting:
		dependency = fmt.Sprintf("  dependsOn: [%s]\n", appName(i-1))
	}
	return map[string]string{"apps/" + appName(i) + ".yaml": fmt.Sprintf(mixedApplication, appName(i), sources, options) + dependency}
}

// mixedRemoval is a commit that removes the applications from one index up to another.
func mixedRemoval(from, to int) map[string]string {
	files := map[string]string{}
	for i := from; i < to; i++ {
		files[mixedFolder(i)] = ""
		files["apps/"+appName(i)+".yaml"] = ""
	}
	return files
}

// The guard lets a mass removal pass. Deletion is in the background, since the foreground needs a garbage collector.
const mixedRoot = `apiVersion: reconciler.dev/v1alpha1
kind: Root
metadata: {name: mixed}
spec: {prune: true}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: default}
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
  deletionGuard: {maxApplications: %[1]d, maxObjects: %[1]d, protectSaaS: false}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: generated}
spec:
  goTemplate: true
  generators:
  - git: {repoURL: %[2]q, revision: main, directories: [{path: generated/*}]}
  template:
    metadata:
      name: "{{ .path.basename }}"
      finalizers: [resources-finalizer.argocd.argoproj.io/background]
    spec:
      project: default
      source: {repoURL: %[2]q, targetRevision: main, path: "{{ .path.path }}"}
      destination: {name: in-cluster, namespace: "{{ .path.basename }}"}
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
`

const mixedApplication = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: %[1]s
  finalizers: [resources-finalizer.argocd.argoproj.io/background]
spec:
  project: default
  %[2]s
  destination: {name: in-cluster, namespace: %[1]s}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true%[3]s]
`

const saasObjects = `apiVersion: reconciler.dev/v1alpha1
kind: Provider
metadata: {name: random}
spec: {source: hashicorp/random, version: 3.9.0}
---
apiVersion: reconciler.dev/v1alpha1
kind: Resource
metadata: {name: suffix}
spec:
  providerRef: {name: random}
  type: random_string
  values: {length: 16}
  writeConnectionSecretToRef: {name: suffix, keys: [result]}
`
