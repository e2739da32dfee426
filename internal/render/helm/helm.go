// Package helm renders a chart in process, as `helm template` does.
package helm

import (
	"cmp"

	"github.com/reconciler/reconciler/internal/api"
	"github.com/reconciler/reconciler/internal/charts"
	"github.com/reconciler/reconciler/internal/finding"
	"github.com/reconciler/reconciler/internal/render/document"
	"github.com/reconciler/reconciler/internal/render/job"
)

// Render renders the chart in a folder of the job's repository.
func Render(j *job.Job, dir string, options api.Helm) document.Output {
	c, findings := Load(j, j.View, dir, options.PassCredentials)
	return renderSource(j, c, findings, options)
}

// RenderArchive renders a chart from a chart repository.
func RenderArchive(j *job.Job, archive *charts.Archive, options api.Helm) document.Output {
	c, findings := LoadArchive(j, archive, options.PassCredentials)
	return renderSource(j, c, findings, options)
}

func renderSource(j *job.Job, c *Chart, findings finding.List, options api.Helm) document.Output {
	if options.Version != "" && options.Version != "v3" && options.Version != "v4" {
		findings = append(findings, finding.InSetting("helm.version", "must be v3 or v4, whose charts the built-in Helm renders").WithFix("remove the field"))
	}
	if c == nil {
		return document.Output{Findings: findings, Blind: true}
	}
	values := readValues(j, c, options)
	if findings = append(findings, values.Findings...); findings.Failed() {
		return document.Output{Findings: findings, Blind: true}
	}
	release := Release{
		Name: options.ReleaseName, Namespace: options.Namespace, Values: values, Field: "helm",
		Capabilities: job.Capabilities{KubeVersion: options.KubeVersion, APIVersions: options.APIVersions},
		SkipCRDs:     options.SkipCRDs, SkipTests: options.SkipTests, SkipSchema: options.SkipSchemaValidation, Lookup: options.Lookup,
	}
	if release.Name == "" {
		release.Name = j.Release()
	}
	if release.Namespace == "" {
		release.Namespace = cmp.Or(j.Variable(job.AppNamespace), "default")
	}
	out := c.Template(j, release)
	out.Findings = append(findings, out.Findings...)
	return out
}
