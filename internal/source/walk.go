package source

import (
	"errors"
	"path"
)

// AllFiles lists the files of the whole repository, as far as the limit on listed entries allows.
// It enters no submodule, since that may take a fetch, and skips a folder that it may not read. Only a damaged clone is an error.
func (s *Snapshot) AllFiles() (names []string, _ error) {
	folders := []node{s.topNode()}
	for listed := 0; len(folders) > 0 && listed < maxListedEntries; folders = folders[1:] {
		entries, err := folders[0].entries()
		if errors.Is(err, ErrUnreadable) {
			return nil, err
		}
		listed += len(entries)
		for _, entry := range entries {
			name := path.Join(folders[0].path, entry.Name)
			if entry.Type == File {
				names = append(names, name)
			} else if entry.Type == Dir && entry.Name != ".git" {
				folders = append(folders, node{entry, s, name})
			}
		}
	}
	return names, nil
}
