package report

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

// Findings prints findings with no summary.
type Findings struct {
	Findings finding.List `json:"findings"`
}

func (f Findings) write(w *textWriter) { w.block("", findingLines(f.Findings.Sorted(), 0)) }

// Validation is the result of checking a root.
type Validation struct {
	Valid        bool         `json:"valid"`
	Applications int          `json:"applications"`
	Objects      int          `json:"objects"`
	Findings     finding.List `json:"findings"`
}

// NewValidation returns the report of the validate command for the given applications and findings.
func NewValidation(apps []*fleet.App, findings finding.List) Validation {
	v := Validation{Valid: !findings.Failed(), Applications: len(apps), Findings: findings.Sorted()}
	for _, app := range apps {
		v.Objects += app.Objects.Len()
	}
	return v
}

// AllFindings returns the findings, for the SARIF and GitHub formats.
func (v Validation) AllFindings() finding.List { return v.Findings }

func (v Validation) write(w *textWriter) {
	lines := findingLines(v.Findings, 0)
	w.block("", lines)
	n := map[style]int{}
	for _, l := range lines {
		n[l.style]++
	}
	counts := nonZeroCounts([]count{{n[red], plural(n[red], "error")}, {n[yellow], plural(n[yellow], "warning")}, {n[plain], plural(n[plain], "notice")}})
	if v.Valid {
		checked := plural(v.Objects, "object") + " in " + plural(v.Applications, "application")
		w.paragraph(bold, "Valid: %s.", strings.Join(append([]string{checked}, counts...), ", "))
	} else {
		w.paragraph(bold, "Not valid: %s.", strings.Join(counts, ", "))
	}
}

// Failure is the report of a command that ended with an error.
type Failure struct {
	Error    string       `json:"error"`
	Findings finding.List `json:"findings,omitempty"`
}

// AllFindings returns the findings or, if there are none, the error as a finding.
func (f Failure) AllFindings() finding.List {
	if len(f.Findings) > 0 {
		return f.Findings
	}
	return finding.List{finding.At(object.Position{}, "%s", f.Error)}
}

func (f Failure) write(w *textWriter) {
	w.block("", append(findingLines(f.Findings.Sorted(), 0), line{text: "error: " + f.Error, style: red}))
}

// deduplicate returns the findings sorted and without repeats, which occur when several applications share a file.
func deduplicate(findings finding.List) finding.List {
	return slices.CompactFunc(findings.Sorted(), func(a, b finding.Finding) bool {
		return a.File != "" && a.Position == b.Position && a.Text() == b.Text()
	})
}

func findingText(f finding.Finding) string {
	if f.File == "" && f.Application != "" {
		return "application " + f.Application + ": " + f.Text()
	}
	return f.Text()
}

// gitHubAnnotations formats findings as GitHub Actions annotations. It escapes them, so that a message cannot inject a workflow command.
func gitHubAnnotations(findings finding.List) string {
	message := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	var b strings.Builder
	for _, f := range deduplicate(findings) {
		fmt.Fprintf(&b, "::%s title=%s", f.Severity, property.Replace(cmp.Or(f.Rule, "reconciler")))
		if f.File != "" {
			fmt.Fprintf(&b, ",file=%s,line=%d", property.Replace(filepath.ToSlash(f.File)), max(f.Line, 1))
		}
		fmt.Fprintf(&b, "::%s\n", message.Replace(Printable(findingText(f))))
	}
	return b.String()
}

// sarif is a log in SARIF 2.1.0.
type sarif struct {
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name string `json:"name"`
		} `json:"driver"`
	} `json:"tool"`
	Results []sarifResult `json:"results"`
}

type sarifResult struct {
	Rule    string `json:"ruleId"`
	Level   string `json:"level"`
	Message struct {
		Text string `json:"text"`
	} `json:"message"`
	Locations []sarifLocation `json:"locations,omitempty"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

func newSARIF(findings finding.List) sarif {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver.Name = "reconciler"
	for _, f := range deduplicate(findings) {
		result := sarifResult{Rule: cmp.Or(f.Rule, "validation"), Level: strings.Replace(string(f.Severity), "notice", "note", 1)}
		result.Message.Text = findingText(f)
		if f.File != "" {
			var at sarifLocation
			at.Physical.Artifact.URI, at.Physical.Region.StartLine = (&url.URL{Path: filepath.ToSlash(f.File)}).String(), max(f.Line, 1)
			result.Locations = []sarifLocation{at}
		}
		run.Results = append(run.Results, result)
	}
	return sarif{"2.1.0", []sarifRun{run}}
}
