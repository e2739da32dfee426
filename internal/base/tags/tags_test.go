package tags_test

import (
	"slices"
	"testing"

	"github.com/reconciler/reconciler/internal/base/tags"
)

func TestACloneChangesAlone(t *testing.T) {
	red, green := tags.Of("red"), tags.Of("green")
	first := tags.New()
	first.Replace("b", nil, []tags.Tag{red, red})
	first.Replace("a", nil, []tags.Tag{green, red})
	second := first.Clone()
	second.Replace("a", []tags.Tag{green, red}, []tags.Tag{green})
	second.Replace("b", []tags.Tag{red, red}, []tags.Tag{green, red})

	for _, c := range []struct {
		index tags.Index
		tag   tags.Tag
		want  []string
	}{
		{first, red, []string{"a", "b"}}, {first, green, []string{"a"}},
		{second, red, []string{"b"}}, {second, green, []string{"a", "b"}},
		{second, tags.Of("re", "d"), nil},
	} {
		if got := c.index.Names(c.tag); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
