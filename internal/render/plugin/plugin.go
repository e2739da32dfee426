// Package plugin renders a folder with a ConfigManagementPlugin that the operator allows.
package plugin

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/reconciler/reconciler/internal/api"
	"github.com/reconciler/reconciler/internal/finding"
	"github.com/reconciler/reconciler/internal/object"
	"github.com/reconciler/reconciler/internal/render/document"
	"github.com/reconciler/reconciler/internal/render/files"
	"github.com/reconciler/reconciler/internal/render/job"
)

// use is one source's use of plugins.
type use struct {
	job     *job.Job
	dir     string
	options api.Plugin
}

// Render renders dir with the plugin that options names, or else with the first that claims it.
func Render(j *job.Job, dir string, options api.Plugin) document.Output {
	u, plugins := use{j, dir, options}, j.Plugins()
	if options.Name == "" {
		if out, claimed := u.discover(plugins); claimed {
			return out
		}
		if j.Incomplete() {
			return document.Output{Blind: true}
		}
		return document.Failure(finding.InSetting("plugin", "no plugin claims %s", j.View.Label(dir)).WithFix("name one, or check their discover rules"))
	}
	var names []string
	for _, p := range plugins {
		names = append(names, p.FullName())
	}
	i := slices.Index(names, options.Name)
	if i < 0 {
		fix := finding.Suggest(options.Name, names, "put its ConfigManagementPlugin in the root folder")
		return document.Failure(finding.InSetting("plugin.name", "no plugin is named %s", options.Name).WithFix("%s", fix))
	}
	if p := plugins[i]; p.Allowed && p.Spec.Discover.IsSet() {
		if claimed, err := u.isClaimedBy(p); err != nil {
			return u.failure(p, err)
		} else if !claimed {
			return document.Failure(finding.InSetting("plugin.name", "the discover rule of plugin %s does not match %s", options.Name, j.View.Label(dir)))
		}
	}
	return u.generate(plugins[i])
}

// Discover renders dir with the first plugin that claims it, if one does.
func Discover(j *job.Job, dir string) (out document.Output, claimed bool) {
	return use{job: j, dir: dir}.discover(j.Plugins())
}

func (u use) discover(plugins []job.Plugin) (document.Output, bool) {
	for _, p := range plugins {
		rule := p.Spec.Discover
		if !p.Allowed && rule.FileName+rule.Find.Glob == "" && rule.Find.IsSet() {
			// Reading the folder some other way might prune all that the plugin makes.
			f := finding.InSetting("path", "only a command can tell whether plugin %s renders it", p.FullName()).WithFix("pass --allow-plugin %s", p.FullName())
			if u.job.GoWithout(f) {
				continue
			}
			return document.Failure(f), true
		}
		if claimed, err := u.isClaimedBy(p); err != nil {
			return u.failure(p, err), true
		} else if claimed {
			return u.generate(p), true
		}
	}
	return document.Output{}, false
}

func (u use) isClaimedBy(p job.Plugin) (bool, error) {
	rule := p.Spec.Discover
	if pattern := cmp.Or(rule.FileName, rule.Find.Glob); pattern != "" {
		matches, err := doublestar.Glob(files.FS{View: u.job.View}, path.Join(u.dir, pattern), doublestar.WithNoFollow())
		return len(matches) > 0, err
	}
	if !rule.Find.IsSet() {
		return false, nil
	}
	printed, err := job.Once(u.job, "find "+p.FullName(), func() ([]byte, error) { return u.run(p, step{"find", rule.Find.Command}) })
	return len(bytes.TrimSpace(printed)) > 0, err
}

func (u use) generate(p job.Plugin) document.Output {
	if !p.Allowed {
		f := finding.InSetting("plugin", "plugin %s may not run", p.FullName())
		return document.Failure(f.WithFix("pass --allow-plugin %s, if you trust it with this repository", p.FullName()))
	}
	u.job.MayVary()
	printed, err := u.run(p, step{"init", p.Spec.Init}, step{"generate", p.Spec.Generate})
	if err != nil {
		return u.failure(p, err)
	}
	for _, name := range u.job.View.Inputs().Files() { // only the plugin knows which it has used
		u.job.PassOver(name)
	}
	return read(fmt.Sprintf("%s (output of %s)", u.job.View.Label(u.dir), p.FullName()), printed)
}

func (u use) failure(p job.Plugin, err error) document.Output {
	u.job.Unsettled()
	return document.Failure(finding.At(object.Position{File: u.job.View.Label(u.dir)}, "plugin %s: %v", p.FullName(), err))
}

// read skips nothing: output that is no manifest means that the plugin went wrong.
func read(label string, printed []byte) document.Output {
	text, findings := document.Text(label, printed)
	name := label
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte(`{`)) && !bytes.Contains(text, []byte("\n---")) {
		if _, faults := document.Parse(".json", text); !faults.Failed() {
			name = ".json" // YAML has no streams without separators
		}
	}
	nodes, faults := document.Parse(name, text)
	out := document.Output{Findings: append(findings, faults...)}
	if out.Blind = out.Findings.Failed(); !out.Blind {
		for _, node := range nodes {
			out.Add(document.Decode(node, document.Outline(label, node)))
		}
	}
	return out
}
