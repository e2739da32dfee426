package lostfiles

import (
	"strings"

	"github.com/reconciler/reconciler/internal/base/memo"
)

// settings compares files by the names of their fields. That finds a file that declares no object, such as Helm values.
type settings struct {
	finder
	// former has the fields of each vanished file.
	former memo.Map[string, []string]
	// hasPeer says, for a type of file, whether the source still reads settings from one.
	hasPeer memo.Map[string, bool]
}

// match reports whether a file sets mostly the fields that a vanished one did. Half is also Git's threshold for a rename.
// If no commit shows what those were, any fields match.
func (s *settings) match(name, old string) bool {
	if isForOthers(name) && !isForOthers(old) && looseName(name) != looseName(old) && s.files.id(s.source.Snapshot, name) != s.search.Before.Files[old] {
		return false
	}
	fields := s.fieldsOf(s.outline(name))
	if len(fields) == 0 {
		return false
	}
	if !s.hasPast {
		return s.mayHaveHeld(old)
	}
	former := s.former.Get(old, func() []string { return s.formerFields(old) })
	return 2*countShared(fields, former) >= max(len(fields), len(former))
}

// mayHaveHeld reports whether a vanished file may have held settings, to judge by its name and by its source.
func (s *settings) mayHaveHeld(old string) bool {
	if s.source.TakesSettings || isIndex(old) || stem(old) == "values" || isProgram(old) {
		return true
	}
	return s.hasPeer.Get(fileType(old), func() bool { return s.readsSettingsFrom(fileType(old)) })
}

func (s *settings) readsSettingsFrom(wantedType string) bool {
	for name := range s.source.Read {
		if fileType(name) == wantedType && s.source.Uses(name) && !isIndex(name) && len(s.fieldsOf(s.outline(name))) > 0 {
			return true
		}
	}
	return false
}

// fieldsOf returns none for a manifest, since all of one kind have much the same fields.
func (s *settings) fieldsOf(file outline) []string {
	if file.isManifest && !s.source.TakesSettings {
		return nil
	}
	return file.fields
}

func (s *settings) formerFields(old string) []string {
	return s.fieldsOf(outlineOf(s.past.Content(s.pastName(old))))
}

// isIndex reports whether a file is the one that makes its folder a kustomization or a chart.
func isIndex(name string) bool { return stem(name) == "kustomization" || stem(name) == "chart" }

// isProgram reports whether a file may yield objects without spelling out their kinds and names.
func isProgram(name string) bool { return fileType(name) == ".cue" || fileType(name) == ".jsonnet" }

// isForOthers reports whether a file is a page for people, or hidden at the repository's top for another tool, as .github is.
func isForOthers(name string) bool { return fileType(name) == ".md" || strings.HasPrefix(name, ".") }

func countShared(fields, sorted []string) (shared int) {
	for _, name := range fields {
		if has(sorted, name) {
			shared++
		}
	}
	return shared
}
