package helm

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unique"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/manifest"
)

// objects parses the chart's CRDs and its rendered templates. The keys of rendered are CHART/PATH.
func (c *Chart) objects(rendered map[string]string, release Release) manifest.Output {
	var out manifest.Output
	if !release.SkipCRDs {
		crds := c.chart.CRDObjects()
		slices.SortStableFunc(crds, func(a, b chart.CRD) int { return strings.Compare(a.Filename, b.Filename) })
		for _, crd := range crds {
			out.Add(readOutput(c.fileOf(crd.Filename), crd.File.Data, string(crd.File.Data)))
		}
	}
	sources := map[string][]byte{}
	collectTemplates(c.chart, sources)
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			out.Add(filterHooks(readOutput(c.fileOf(name), sources[name], rendered[name]), release))
		}
	}
	return out
}

func collectTemplates(c *chart.Chart, into map[string][]byte) {
	for _, file := range c.Templates {
		into[path.Join(c.ChartFullPath(), file.Name)] = file.Data
	}
	for _, sub := range c.Dependencies() {
		collectTemplates(sub, into)
	}
}

// fileOf converts Helm's name for a file, CHART/PATH, to the path that messages show.
func (c *Chart) fileOf(name string) string {
	_, name, _ = strings.Cut(name, "/")
	for sub, dir := range c.localDirs {
		if rest, isLocal := strings.CutPrefix(name, "charts/"+sub+"/"); isLocal {
			return c.label(path.Join(dir, rest))
		}
	}
	return c.at(name).File
}

// split cuts text into documents as Helm does: at any line that starts with
// three dashes, even if a template has trimmed the line break after them.
func split(text string) (documents []string) {
	byName := releaseutil.SplitManifests(text)
	for i := range len(byName) {
		// Helm prints a line break after each document, and a block scalar with |+ keeps it.
		documents = append(documents, byName["manifest-"+strconv.Itoa(i)]+"\n")
	}
	return documents
}

func readOutput(file string, template []byte, text string) manifest.Output {
	var out manifest.Output
	source := unique.Make(string(template)) // interned, since each render has its own copy of a chart
	for _, one := range split(text) {
		encoded, err := yaml.YAMLToJSONStrict([]byte(one))
		// Retry leniently: public charts often repeat a key, and Helm lets the last one win.
		if err != nil {
			encoded, err = yaml.YAMLToJSON([]byte(one))
			out.Findings = append(out.Findings, outputErrors(file, one, err != nil)...)
		}
		var content any
		if err == nil && kjson.Unmarshal(encoded, &content) == nil && content != nil {
			fields, _ := content.(map[string]any)
			kind, _ := fields["kind"].(string)
			out.Add(manifest.Objects(content, origin{file, source, kind}))
		}
	}
	return out
}

// outputErrors describes what is wrong with the YAML that a template rendered.
// Line numbers refer to the rendered text and not to the template, so they go in the message instead of the position.
func outputErrors(file, text string, fatal bool) finding.List {
	nodes, findings := manifest.Parse("output", []byte(text))
	findings = manifest.Errors(findings)
	if fatal && len(findings) == 0 {
		return finding.List{finding.At(object.Position{File: file}, "renders YAML that cannot be converted to JSON")}
	}
	// Helm tolerates duplicate keys, so they are warnings.
	// But a missing --- between two objects stays an error, as the first would be lost.
	missingSeparators := manifest.MissingSeparators("output", nodes)
	for i, f := range findings {
		if !fatal && !slices.Contains(missingSeparators, f) {
			f.Severity = finding.Warning
		}
		f.Message = "line " + strconv.Itoa(f.Line) + " of a document that it renders: " + f.Message
		f.Position = object.Position{File: file}
		findings[i] = f
	}
	return findings
}

func filterHooks(out manifest.Output, release Release) manifest.Output {
	out.Objects = slices.DeleteFunc(out.Objects, func(o object.Object) bool {
		events := api.CommaSeparated(o.Unstructured, api.HelmHookAnnotation)
		for _, event := range events {
			switch strings.ToLower(event) {
			case "test", "test-success":
				if release.SkipTests {
					return true
				}
			case "pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete", "pre-rollback", "post-rollback":
			default:
				f := finding.In(o, object.At("metadata", "annotations", api.HelmHookAnnotation), "Helm knows no hook %q, and drops the object", event)
				out.Findings = append(out.Findings, f.As(finding.Warning))
				return true
			}
		}
		return release.SkipHooks && len(events) > 0
	})
	return out
}

// origin guesses the template line that produced a field, by searching the template for each key of the field's path in turn.
type origin struct {
	file     string
	template unique.Handle[string]
	kind     string
}

func (o origin) Locate(at object.Path) object.Position {
	template := o.template.Value()
	offset := max(0, strings.Index(template, "kind: "+o.kind))
	offset = strings.LastIndex(template[:offset], "\n---") + 1 // the start of that document
	if len(at) == 0 {
		at = object.At("apiVersion")
	}
	for _, step := range at {
		if step.IsItem {
			continue
		}
		end, found := findKey(template[offset:], step.Field)
		if !found {
			break
		}
		offset += end
	}
	return object.Position{File: o.file, Line: strings.Count(template[:offset], "\n") + 1}
}

// findKey returns the offset after the colon of the first line that starts with a key, which may be quoted or begin a list item.
func findKey(text, key string) (end int, found bool) {
	for line := range strings.Lines(text) {
		end += len(line)
		rest, starts := strings.CutPrefix(strings.TrimPrefix(strings.TrimLeft(line, " \t-"), `"`), key)
		if rest, isKey := strings.CutPrefix(strings.TrimPrefix(rest, `"`), ":"); starts && isKey {
			return end - len(rest), true
		}
	}
	return 0, false
}

var (
	// place matches the file and line in an error message from Helm or text/template.
	place = regexp.MustCompile(`(?m)(?:(?:parse|execution) error at \(|template: |^)([^\s:()]+/[^\s:()]+):(\d+)(?::\d+)?\)?(?:: |\n +)`)
	// executing matches what text/template puts between the position and the cause.
	executing = regexp.MustCompile(`^executing "[^"]*" (at <.*?>:)\s+`)
)

// failure converts a template error to a finding. With nested includes, it points at the innermost template and line.
func (c *Chart) failure(message string) finding.Finding {
	at := c.at("templates")
	if all := place.FindAllStringSubmatchIndex(message, -1); all != nil {
		last := all[len(all)-1]
		at.File = c.fileOf(message[last[2]:last[3]])
		at.Line, _ = strconv.Atoi(message[last[4]:last[5]]) // the pattern matches only digits here
		message = executing.ReplaceAllString(message[last[1]:], "$1 ")
	}
	f := finding.At(at, "%s", strings.TrimSpace(message))
	if strings.Contains(message, "nil pointer evaluating") {
		f = f.WithFix("set the value that holds it, or check its spelling")
	}
	return f
}
