package credentials

import (
	"fmt"
	"strings"
	"testing"
)

func TestWriterForNamesWhatIsMissing(t *testing.T) {
	for url, want := range map[string]string{
		"https://git.example.com/config.git": "no Secret has credentials",
		"file:///srv/config.git":             "serve the repository over HTTP or SSH",
	} {
		if _, err := (Set{}).WriterFor(nil, "", url); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}
