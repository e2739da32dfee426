package generated_test

import (
	"io"
	"strings"
	"testing"
	"text/template"

	"github.com/reconciler/reconciler/internal/model/generated"
)

func TestAChartMayGenerateOnlyWhatItsLedgerHolds(t *testing.T) {
	for text, want := range map[string]string{
		`{{ range 2000 }}{{ randAlphaNum 8 }}{{ end }}`: "",
		`{{ range 2001 }}{{ randAlphaNum 8 }}{{ end }}`: "the limit of 2000 values",
		`{{ range 4 }}{{ randBytes 196608 }}{{ end }}`:  "",
		`{{ range 4 }}{{ randBytes 196609 }}{{ end }}`:  "the limit of 1 MiB of values",
	} {
		_, functions := generated.NewInterceptor(generated.Options{})
		err := template.Must(template.New("").Funcs(functions).Parse(text)).Execute(io.Discard, nil)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
