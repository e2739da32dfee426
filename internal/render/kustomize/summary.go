package kustomize

import (
	"go.yaml.in/yaml/v3"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/base/memo"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/manifest"
)

// Summaries caches what builds need to know about each resource file, so that a base is not parsed again for each overlay.
// Sharing it between projects is safe: it is keyed by a file's content, and holds no secret values.
type Summaries = memo.Map[summaryKey, summary]

type summaryKey struct {
	label   string
	content digest.Sum
}

// summary is what a build needs to know about a resource file.
type summary struct {
	findings finding.List
	declared []declared
	starts   []start
	objects  int
	hasList  bool
	// needsInspection says that the file has secret values or a plugin's configuration, which each build must inspect.
	needsInspection bool
}

func summarize(label string, text []byte) summary {
	nodes, findings := manifest.Parse(label, text)
	s := summary{findings: forKustomize(label, nodes, findings)}
	if !s.findings.Failed() {
		s.findings = append(s.findings, manifest.Errors(checkResources(label, nodes))...)
	}
	if s.findings.Failed() {
		return s
	}
	s.starts = startsOf(label, nodes)
	for _, node := range nodes {
		items := len(manifest.Child(node, "items").Content)
		s.objects += max(items, 1)
		s.hasList = s.hasList || items > 0
		s.declared = append(s.declared, declared{label, manifest.Scalar(node, "kind"), manifest.Scalar(node, "metadata", "name")})
		s.needsInspection = s.needsInspection || isBuiltinPlugin(node) || len(secretValues(node)) > 0
	}
	return s
}

// checkResources reports objects that lack an apiVersion, kind or name.
// Kustomize's own error has no line number, and quotes the whole object.
func checkResources(file string, nodes []*yaml.Node) finding.List {
	var findings finding.List
	for _, node := range nodes {
		if manifest.Scalar(node, "apiVersion") != "" && manifest.Scalar(node, "kind") != "" && manifest.Scalar(node, "metadata", "name") != "" {
			continue
		}
		read := manifest.Decode(node, manifest.Outline(file, node))
		findings = append(findings, read.Findings...)
		for _, o := range read.Objects {
			if o.GetName() == "" {
				findings = append(findings, finding.In(o, object.At("metadata", "name"), "is required").WithFix("kustomize needs a name, even for a hook"))
			}
		}
	}
	return findings
}
