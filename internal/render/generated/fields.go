package generated

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconciler/reconciler/internal/object"
	"github.com/reconciler/reconciler/internal/render/traits"
)

// field is one that follows a generated value.
type field struct {
	Place
	object object.Object
	path   object.Path
	// text is what it holds, and other what it holds with other results.
	text, other string
}

// fieldsOf compares a render with one that had other results.
func fieldsOf(objects, others []object.Object) (fields []field) {
	nameless := map[string]int{}
	for i, o := range objects {
		varying, name := traits.Varying(objects, others, i), o.Key().String()
		if slices.ContainsFunc(varying, func(v traits.Variation) bool { return v.Path.String() == "metadata.name" }) {
			name = fmt.Sprintf("%s #%d", o.GetKind(), nameless[o.GetKind()])
			nameless[o.GetKind()]++
		}
		for _, v := range varying {
			f := field{Place: Place{name, v.Path.Exact()}, object: o, path: v.Path}
			if f.inSecret() {
				f.Path = object.At("data", v.Path[1].Field).Exact()
			}
			f.text, f.other = f.read(v.Value), f.read(v.Other)
			fields = append(fields, f)
		}
	}
	return fields
}

func (f field) inSecret() bool {
	return f.object.Key().IsSecret() && len(f.path) == 2 && slices.Contains(object.SecretFields(), f.path[0].Field)
}

func (f field) isEncoded() bool { return f.inSecret() && f.path[0].Field == "data" }

func (f field) read(value any) string {
	text, isText := value.(string)
	if !isText {
		encoded, _ := json.Marshal(value) // it was decoded from JSON
		return string(encoded)
	}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && f.isEncoded() {
		return string(decoded)
	}
	return text
}

func (f field) write(text string) {
	value, _ := f.path.Get(f.object.Object)
	switch _, isText := value.(string); {
	case f.isEncoded():
		value = base64.StdEncoding.EncodeToString([]byte(text))
	case isText || kjson.Unmarshal([]byte(text), &value) != nil:
		value = text
	}
	f.path.Replace(f.object.Object, value)
}

// in returns what a live object holds in the field, or "".
func (f field) in(live *unstructured.Unstructured) string {
	if live == nil {
		return ""
	}
	if f.inSecret() {
		text, _ := object.Value(live, f.path[1].Field)
		return text
	}
	if value, found := f.path.Get(live.Object); found {
		return f.read(value)
	}
	return ""
}

// spelling is a way in which charts write a result, and the way back.
type spelling struct{ write, read func(string) string }

func spellings() []spelling {
	same := func(text string) string { return text }
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	decode := func(text string) string {
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return ""
		}
		return string(decoded)
	}
	return []spelling{{same, same}, {encode, decode}, {strings.TrimSpace, same}, {strings.ToLower, same}, {strings.ToUpper, same}}
}

// shows returns the spelling in which the field has a result. A short one may be anywhere by chance, so it must be all that varies.
func (f field) shows(result string) (spelling, bool) {
	const shortest = 8
	for _, s := range spellings() {
		token := s.write(result)
		if token != "" && strings.Contains(f.text, token) && ((len(token) >= shortest && !strings.Contains(f.other, token)) || f.variesAt(token)) {
			return s, true
		}
	}
	return spelling{}, false
}

// variesAt reports whether the text is the same in the other render, but for a token.
func (f field) variesAt(token string) bool {
	parts := strings.Split(f.text, token)
	for i := 1; i < len(parts); i++ {
		before, after := strings.Join(parts[:i], token), strings.Join(parts[i:], token)
		if rest, found := strings.CutPrefix(f.other, before); found && strings.HasSuffix(rest, after) {
			return true
		}
	}
	return false
}

func (f field) has(result string) bool {
	_, shown := f.shows(result)
	return shown
}

// locate gives each call its places.
func locate(calls []Call, fields []field) {
	for i, call := range calls {
		for _, f := range fields {
			if f.has(call.Text) || f.has(call.Key) {
				calls[i].Places = append(calls[i].Places, f.Place)
			}
		}
	}
}
