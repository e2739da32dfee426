package lostfiles

import (
	"slices"

	"github.com/reconciler/reconciler/internal/base/memo"
)

// settings compares files by the names of their fields. That finds a file that declares no object, such as Helm values.
type settings struct {
	finder
	// former has the fields of each vanished file, and peers those of the source's remaining files of each type.
	former, peers memo.Map[string, []string]
}

// match reports whether a file sets mostly the fields that a vanished one did. Half is also Git's threshold for a rename.
func (s *settings) match(name, old string) bool {
	file := s.outline(name)
	if len(file.fields) == 0 {
		return false
	}
	if s.hasPast {
		former := s.former.Get(old, func() []string { return s.formerFields(old) })
		return 2*countShared(file.fields, former) >= max(len(file.fields), len(former))
	}
	peers := s.peersOf(old)
	if isOnlyOne(old) || (s.source.IsGenerator && len(peers) == 0) { // no other file shows what it was like
		return fileType(name) == fileType(old)
	}
	shared := countShared(file.fields, peers)
	return 2*shared >= len(file.fields) || (shared > 0 && !file.isManifest)
}

// mayHaveHeld reports whether a vanished file may have held settings, to judge by its name and by what the source still reads.
func (s *settings) mayHaveHeld(old string) bool {
	return s.source.IsGenerator || isOnlyOne(old) || len(s.peersOf(old)) > 0
}

func (s *settings) peersOf(old string) []string {
	return s.peers.Get(fileType(old), func() []string { return s.peerFields(fileType(old)) })
}

// fieldsOf returns none for a manifest, since all of one kind have much the same fields.
func (s *settings) fieldsOf(file outline) []string {
	if file.isManifest && !s.source.IsGenerator {
		return nil
	}
	return file.fields
}

func (s *settings) formerFields(old string) []string {
	return s.fieldsOf(outlineOf(s.past.Content(s.pastName(old))))
}

// peerFields stands in for the fields of a vanished file that no commit shows: a generator's files are alike, and so are a chart's values.
func (s *settings) peerFields(wantedType string) (fields []string) {
	for name := range s.source.Read {
		if fileType(name) == wantedType && s.source.Uses(name) && !isIndex(name) {
			fields = append(fields, s.fieldsOf(s.outline(name))...)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// isOnlyOne reports whether a source has just one file like this, which is found by its name.
func isOnlyOne(name string) bool { return isIndex(name) || stem(name) == "values" }

// isIndex reports whether a file is the one that makes its folder a kustomization or a chart.
func isIndex(name string) bool { return stem(name) == "kustomization" || stem(name) == "chart" }

func countShared(fields, sorted []string) (shared int) {
	for _, name := range fields {
		if has(sorted, name) {
			shared++
		}
	}
	return shared
}
