package kustomize

import (
	"strings"
	"testing"
)

// The project's sourceRepos judge what is read here, so it may not be made up.
func FuzzABaseBeginsWithItsRepository(f *testing.F) {
	f.Add("git.example/a/b.git//c/d?ref=v1")
	f.Add("dev.azure.com/a/b/_git/c/d?version=%zz")
	f.Fuzz(func(t *testing.T, rest string) {
		for _, scheme := range []string{"https://", "ssh://git@", "git@"} {
			if base := parseBase(scheme + rest); !strings.HasPrefix(scheme+rest, base.repository) || strings.HasPrefix(base.dir, "/") {
				t.Errorf("%s gives %+v", scheme+rest, base)
			}
		}
	})
}
