package lua

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// runUntimed runs a script while the clock stands still, so that a busy machine cannot make it time out.
func runUntimed(t *testing.T, source string, u *unstructured.Unstructured) (result any, err error) {
	script := mustCompile(t, source)
	synctest.Test(t, func(t *testing.T) { result, err = script.Run(t.Context(), u, nil) })
	return result, err
}

func mustCompile(t *testing.T, source string) *Script {
	script, err := Compile(source, Open)
	if err != nil {
		t.Fatal(err)
	}
	return script
}

func TestScriptsAreConfined(t *testing.T) {
	secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"key": "dmFsdWU="}}}
	for source, want := range map[string]string{
		`return obj.kind .. " " .. string.len("abc")`:      "Secret 3",
		`return obj.data.key`:                              "(sensitive)",
		`return io.open("/etc/passwd")`:                    "line 1: ",
		`return os.getenv("HOME")`:                         "line 1: ",
		`return dofile("/etc/passwd")`:                     "line 1: ",
		"\nreturn require('io')":                           "line 2: ",
		`while true do pcall(function() end) end`:          "a million steps",
		`return string.rep("a", 1e10)`:                     "32 MiB",
		`local s = "a" while true do s = s .. s end`:       "32 MiB",
		`local function f() return 1 + f() end return f()`: "overflow",
	} {
		if got := fmt.Sprint(runUntimed(t, source, secret)); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func TestBothSidesOfEachLimit(t *testing.T) {
	for _, c := range []struct {
		source       string
		within, past int
		want         string
	}{
		{`for i = 1, %d do end return 1`, 999_000, 1_000_000, "a million steps"},
		{`return #string.rep("a", %d)`, 32 << 20, 32<<20 + 1, "32 MiB"},
	} {
		run := func(n int) error {
			_, err := runUntimed(t, fmt.Sprintf(c.source, n), &unstructured.Unstructured{})
			return err
		}
		if err := run(c.within); err != nil {
			t.Errorf("%s, within the limit: %v", c.source, err)
		}
		if err := run(c.past); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, past the limit: got %v, want %q", c.source, err, c.want)
		}
	}
}

func TestASlowPatternTimesOut(t *testing.T) {
	const source = `return #string.gsub(string.rep("a", %d), "a-a-a-b", "")`
	if _, err := runUntimed(t, fmt.Sprintf(source, 5), &unstructured.Unstructured{}); err != nil {
		t.Errorf("on a short text: %v", err)
	}
	_, err := mustCompile(t, fmt.Sprintf(source, 2000)).Run(t.Context(), &unstructured.Unstructured{}, nil)
	if !strings.Contains(fmt.Sprint(err), "within 1s") {
		t.Errorf("on a long text: got %v, want a timeout", err)
	}
}
