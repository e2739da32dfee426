package kustomize

import (
	"encoding/json"
	"errors"
	"path"
	"reflect"
	"slices"
	"strings"
	"unique"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/reconciler/reconciler/internal/base/digest"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/render/manifest"
	"github.com/reconciler/reconciler/internal/render/sops"
)

// errRefused aborts kustomize from within a file read.
// Either the build's findings hold the real error, or the build must restart in another mode.
var errRefused = errors.New("refused")

// readFile returns a file as kustomize must see it: checked, decrypted and, for a kustomization, rewritten.
func (b *build) readFile(name string) ([]byte, error) {
	content, err := b.view.ReadFile(name)
	if err != nil {
		return nil, err
	}
	if !b.report(b.budget.Add(b.view.Label(name), content)) {
		return nil, errRefused
	}
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
		content = b.readKustomization(name, content)
	} else {
		content = b.readReferenced(name, content)
	}
	if b.findings.Failed() || b.needs != b.mode {
		return nil, errRefused
	}
	return content, nil
}

// report adds findings, and reports whether the build is still free of errors.
func (b *build) report(findings finding.List) bool {
	b.findings = append(b.findings, findings...)
	return !b.findings.Failed()
}

// parse reads a kustomization or a file that configures the build.
func (b *build) parse(label string, text []byte) ([]*yaml.Node, bool) {
	nodes, findings := manifest.Parse(label, text)
	b.files.add(file{label: label, text: unique.Make(string(text))})
	return nodes, b.report(forKustomize(label, nodes, findings))
}

// forKustomize adapts the findings of parsing a file. It drops the warnings, which concern YAML 1.1, since kustomize reads YAML 1.2.
// A duplicate key becomes a warning: kustomize accepts some, and reports the others itself.
func forKustomize(label string, nodes []*yaml.Node, findings finding.List) finding.List {
	findings = manifest.Errors(findings)
	if len(findings) == 0 {
		return nil
	}
	duplicates := manifest.DuplicateKeys(label, nodes)
	for i, f := range findings {
		if slices.Contains(duplicates, f) {
			findings[i].Severity = finding.Warning
		}
	}
	return findings
}

// readKustomization checks a kustomization and rewrites it.
// URLs, Helm charts and KSOPS generators become plain files, so that kustomize needs no network, no other program and no decryption key.
func (b *build) readKustomization(name string, content []byte) []byte {
	label := b.view.Label(name)
	text, findings := manifest.Text(label, content)
	if findings.Failed() {
		b.report(findings)
		return nil
	}
	nodes, ok := b.parse(label, text)
	if !ok || len(nodes) == 0 {
		return text
	}
	root := nodes[0]
	in := inspector{paths: b.paths, file: name}
	if len(nodes) > 1 {
		in.report(nodes[1], "remove the --- before it", "kustomize would ignore this second document")
	}
	in.findings = append(in.findings, checkType(label, root, "a kustomization", reflect.TypeFor[types.Kustomization]())...)
	in.inspect(root, "")
	b.secrets = append(b.secrets, in.secrets...)
	if manifest.Child(root, "openapi").Kind != 0 {
		b.needs.ownSchema = true
	}
	if !b.report(in.findings) || b.needs != b.mode {
		return nil
	}
	if in.rewritten {
		text, _ = yaml.Marshal(root) // cannot fail: root was parsed from YAML
	}
	var k types.Kustomization
	if k.Unmarshal(text) != nil || (k.CheckEmpty() != nil && path.Dir(name) != b.dir) {
		// Pass the text on, so that kustomize reports the error. If this read failed instead, kustomize would say that the file is missing.
		return text
	}
	wasEmpty := k.CheckEmpty() != nil
	b.rewrite(name, root, &k)
	rewritten := rewrittenKustomization{Kustomization: k, Resources: k.Resources}
	if !wasEmpty && k.Resources == nil {
		rewritten.Resources = []string{}
	}
	text, _ = json.Marshal(rewritten) // cannot fail: k was decoded from JSON
	return text
}

// rewrittenKustomization keeps `resources: []` when it is encoded. Kustomize accepts that, but refuses a kustomization with no field.
type rewrittenKustomization struct {
	types.Kustomization
	Resources []string `json:"resources,omitzero"`
}

func (b *build) rewrite(name string, root *yaml.Node, k *types.Kustomization) {
	dir := path.Dir(name)
	k.FixKustomization()
	if dir == b.dir {
		ed := editor{paths: b.paths, file: name, options: b.options}
		ed.edit(k)
		b.report(ed.findings)
	}
	b.inheritNamespace(dir, k)
	b.inflateCharts(name, root, k)
	b.inflateGenerators(name, k)
	b.expandKSOPS(name, k)
	b.foldLabels(k)
	b.noteFirstBase(dir, k.Resources)
	b.declared = append(b.declared, generatedBy(b.view.Label(name), k)...)
	b.needs.trackOrigins = b.needs.trackOrigins || mayRename(k)
	if dir == b.dir {
		// Kustomize reads the top kustomization first, so origin annotations can still be switched on here without a restart.
		b.keepOrigins = slices.Contains(k.BuildMetadata, types.OriginAnnotations)
		b.needs.trackOrigins = b.needs.trackOrigins || b.keepOrigins
		b.mode.trackOrigins = b.needs.trackOrigins
		if b.mode.trackOrigins && !b.keepOrigins && k.CheckEmpty() == nil {
			k.BuildMetadata = append(k.BuildMetadata, types.OriginAnnotations)
		}
	}
}

// readReferenced reads any file that a kustomization refers to.
func (b *build) readReferenced(name string, content []byte) []byte {
	label := b.view.Label(name)
	role := b.paths.roles[name]
	content, findings := b.decrypt(label, content, role)
	b.report(findings)
	if findings.Failed() {
		return nil
	}
	if role == asData {
		b.secrets = append(b.secrets, string(content))
		return slices.Clone(content)
	}
	text, findings := manifest.Text(label, content)
	switch {
	case findings.Failed():
		b.report(findings)
	case role == asVariables:
		for line := range strings.Lines(string(text)) {
			b.secrets = append(b.secrets, line[strings.Index(line, "=")+1:])
		}
	case role == asResource:
		b.readResources(name, label, text)
	default:
		if nodes, ok := b.parse(label, text); ok {
			b.inspectDocuments(name, nodes)
			b.needs.trackOrigins = b.needs.trackOrigins || slices.ContainsFunc(nodes, patchesIdentity)
		}
	}
	return text
}

func (b *build) readResources(name, label string, text []byte) {
	s := b.summaries.Get(summaryKey{label, digest.Of(text)}, func() summary { return summarize(label, text) })
	b.files.add(file{label: label, text: unique.Make(string(text)), isResource: true, starts: s.starts})
	if !b.report(s.findings) {
		return
	}
	if !b.counted[name] {
		b.counted[name] = true
		b.objects += s.objects
	}
	b.declared = append(b.declared, s.declared...)
	b.needs.trackOrigins = b.needs.trackOrigins || s.hasList
	if s.needsInspection {
		nodes, _ := manifest.Parse(label, text) // cannot fail: summarize has parsed the same text
		b.inspectDocuments(name, nodes)
	}
}

func (b *build) inspectDocuments(name string, nodes []*yaml.Node) {
	in := inspector{paths: b.paths, file: name}
	for _, node := range nodes {
		in.inspectDocument(node)
	}
	b.secrets = append(b.secrets, in.secrets...)
	b.report(in.findings)
}

func (b *build) decrypt(label string, content []byte, role role) ([]byte, finding.List) {
	if role == asData {
		return sops.DecryptData(b.env, label, content)
	}
	text, findings := manifest.Text(label, content)
	switch {
	case findings.Failed():
		return nil, findings
	case role == asVariables:
		return sops.DecryptEnv(b.env, label, text)
	}
	return sops.Decrypt(b.env, label, text)
}
