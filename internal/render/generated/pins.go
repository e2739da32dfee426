package generated

import (
	"regexp"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/object"
)

// Pin keeps a live value that no result can be told from, such as a checksum or a date.
// It lapses when the chart gives something else than Ours.
type Pin struct {
	// Place is empty for a word that is too long to turn up elsewhere by chance.
	Place Place  `json:"place,omitzero"`
	Ours  string `json:"ours"`
	Live  string `json:"live"`
}

const shortestUnique = 16

// piece matches a key or certificate, base64, a word, or any other character.
var piece = regexp.MustCompile(`(?s)-----BEGIN .*?-----END [^\n]*?-----|[A-Za-z0-9+/]{20,}=*|[\pL\pN]+|.`)

// pinsOf compares what a field holds with what is live, piece by piece. What does not follow a generated value is an edit, and lands.
func pinsOf(f field, live string) (pins []Pin) {
	if f.text == f.other {
		return nil
	}
	ours, other, theirs := piece.FindAllString(f.text, -1), piece.FindAllString(f.other, -1), piece.FindAllString(live, -1)
	if len(ours) != len(other) {
		return pinWhole(f, ours, other, live)
	}
	for i := range ours {
		if ours[i] == other[i] {
			continue
		}
		pin := Pin{Place: f.Place, Ours: ours[i], Live: counterpart(ours, other, theirs, i)}
		if len(pin.Ours) >= shortestUnique {
			pin.Place = Place{}
		}
		if pin.Live == "" {
			pins = append(pins, pinWhole(f, ours, other, live)...)
		} else if pin.Live != pin.Ours {
			pins = append(pins, pin)
		}
	}
	return pins
}

// pinWhole keeps all of a live text, if it is as declared before the first piece that varies and after the last.
func pinWhole(f field, ours, other []string, live string) []Pin {
	shorter, start, end := min(len(ours), len(other)), 0, 0
	for start < shorter && ours[start] == other[start] {
		start++
	}
	for end < shorter-start && ours[len(ours)-1-end] == other[len(other)-1-end] {
		end++
	}
	if !strings.HasPrefix(live, strings.Join(ours[:start], "")) || !strings.HasSuffix(live, strings.Join(ours[len(ours)-end:], "")) {
		return nil
	}
	return []Pin{{Place: f.Place, Ours: f.text, Live: live}}
}

// counterpart returns the live piece at an index or, in a text that has grown or shrunk, the only one of its length among the same pieces.
func counterpart(ours, other, theirs []string, i int) string {
	if len(ours) == len(theirs) {
		return theirs[i]
	}
	for _, around := range [][2]int{{8, 8}, {8, 0}, {0, 8}, {2, 2}, {1, 1}} {
		var found []string
		for k := range theirs {
			fits := len(theirs[k]) == len(ours[i])
			for d := -around[0]; d <= around[1] && fits; d++ {
				inOurs, inTheirs := i+d >= 0 && i+d < len(ours), k+d >= 0 && k+d < len(theirs)
				fits = inOurs == inTheirs && (!inOurs || ours[i+d] != other[i+d] || ours[i+d] == theirs[k+d])
			}
			if fits {
				found = append(found, theirs[k])
			}
		}
		if len(found) == 1 {
			return found[0]
		}
	}
	return ""
}

// derivedOnly returns a field whose other text differs only in what no call's result shows.
func (r *replay) derivedOnly(f field, calls []Call) field {
	for i, call := range calls[:min(len(calls), len(r.Other.Calls))] {
		if s, shown := f.shows(call.Text); shown && slices.Contains(call.Places, f.Place) {
			f.other = strings.Replace(f.other, s.write(r.Other.Calls[i].Text), s.write(call.Text), strings.Count(f.text, s.write(call.Text)))
		}
	}
	return f
}

func pinned(f field, pins []Pin) string {
	swap := func(text string) string {
		if i := slices.IndexFunc(pins, func(p Pin) bool { return p.Ours == text && (p.Place == f.Place || p.Place == Place{}) }); i >= 0 {
			return pins[i].Live
		}
		return text
	}
	if whole := swap(f.text); whole != f.text || len(pins) == 0 {
		return whole
	}
	return piece.ReplaceAllStringFunc(f.text, swap)
}

// pinLive is for a chart that was deployed before it had a ledger. Checksums in annotations
// are not kept if a Secret or a ConfigMap is edited, since they must restart its pods.
func (r *replay) pinLive(fields []field, calls []Call) (pins []Pin) {
	open := slices.DeleteFunc(slices.Clone(fields), func(f field) bool {
		refused := slices.ContainsFunc(calls, func(c Call) bool { return c.isChecked() && slices.Contains(c.Places, f.Place) })
		live := f.in(r.liveOf(f.object))
		return refused || live == "" || live == f.text
	})
	isAnnotation := func(f field) bool { return strings.Contains(f.Path, "annotations") }
	for _, f := range open {
		if !isAnnotation(f) {
			pins = append(pins, pinsOf(r.derivedOnly(f, calls), f.in(r.liveOf(f.object)))...)
		}
	}
	if slices.ContainsFunc(fields, func(f field) bool { return r.isEdited(f.object, fields, pins) }) {
		return pins
	}
	for _, f := range open {
		if isAnnotation(f) {
			pins = append(pins, pinsOf(r.derivedOnly(f, calls), f.in(r.liveOf(f.object)))...)
		}
	}
	return pins
}

// isChecked reports whether a live value is only taken if it fits the call's arguments.
func (c Call) isChecked() bool {
	return c.Key != "" || slices.Contains([]string{"bcrypt", "htpasswd", "encryptAES"}, c.Function)
}

// isEdited reports whether a Secret or a ConfigMap would be written with other data than it has.
func (r *replay) isEdited(o object.Object, fields []field, pins []Pin) bool {
	live := r.liveOf(o)
	if live == nil || (!o.Key().IsSecret() && o.GetKind() != "ConfigMap") {
		return false
	}
	for _, section := range []string{"data", "stringData"} {
		data, _ := o.Object[section].(map[string]any)
		for key, value := range data {
			f := field{object: o, path: object.At(section, key)}
			f.text = f.read(value)
			if i := slices.IndexFunc(fields, func(g field) bool { return g.object.Key() == o.Key() && g.path.Exact() == f.path.Exact() }); i >= 0 {
				f.text = pinned(fields[i], pins)
			}
			if value != nil && f.text != f.in(live) {
				return true
			}
		}
	}
	return false
}
