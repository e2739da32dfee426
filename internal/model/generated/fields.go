package generated

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/model/taint"
)

// minDistinctive is the shortest length at which a generated value is unlikely to appear in a field by coincidence.
const minDistinctive = 8

// field is a field of a rendered object that depends on a generated value.
type field struct {
	Place
	object object.Object
	path   object.Path
	// text is the field's value. other is its value in a second render, with other generated values.
	text, other string
}

// fieldsOf finds the fields that depend on generated values, by comparing objects with a second render that had other values.
func fieldsOf(objects, others []object.Object) (fields []field) {
	nameless := map[string]int{}
	for i, o := range objects {
		varying := taint.Varying(objects, others, i)
		name := o.Key().String()
		if slices.ContainsFunc(varying, func(v taint.Variation) bool { return v.Path.String() == "metadata.name" }) {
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
		encoded, _ := json.Marshal(value) // cannot fail: the value was decoded from JSON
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

// in returns the field's value in a live object, or "".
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

// encoding is a transformation that a chart may apply to a result, such as base64 or quoting. write applies it, and read undoes it.
type encoding struct{ write, read func(string) string }

func encodings() []encoding {
	same := func(text string) string { return text }
	orNothing := func(text string, err error) string {
		if err != nil {
			return ""
		}
		return text
	}
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	return []encoding{
		{same, same},
		{
			func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
			func(text string) string {
				decoded, err := base64.StdEncoding.DecodeString(text)
				return orNothing(string(decoded), err)
			},
		},
		{
			func(text string) string {
				quoted, _ := json.Marshal(text) // cannot fail for a string
				return inner(string(quoted))
			},
			func(text string) (plain string) {
				err := json.Unmarshal([]byte(`"`+text+`"`), &plain)
				return orNothing(plain, err)
			},
		},
		{func(text string) string { return inner(strconv.Quote(text)) }, func(text string) string { return orNothing(strconv.Unquote(`"` + text + `"`)) }},
		{strings.NewReplacer("'", "''").Replace, strings.NewReplacer("''", "'").Replace},
		{url.QueryEscape, func(text string) string { return orNothing(url.QueryUnescape(text)) }},
		{strings.TrimSpace, same}, {strings.ToLower, same}, {strings.ToUpper, same},
	}
}

// encodingsOf returns the encodings, such as base64, in which a generated value appears in the field.
// A short value such as "42" may appear by chance, so it counts only if the second render has other text in its place.
func (f field) encodingsOf(result string) []encoding {
	return slices.DeleteFunc(encodings(), func(s encoding) bool {
		token := s.write(result)
		if token == "" || !strings.Contains(f.text, token) {
			return true
		}
		isOwn := !strings.Contains(f.other, token) && (len(token) >= minDistinctive || (len(token) >= minDistinctive/2 && f.hasSpan(token)))
		return !isOwn && !f.variesAt(token)
	})
}

func (f field) hasSpan(token string) bool {
	return slices.ContainsFunc(spans(f.text, f.other), func(s span) bool { return f.text[s.start:s.end] == token })
}

// variesAt reports whether the field's two rendered values are equal apart from one occurrence of token.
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

func (f field) has(result string) bool { return result != "" && len(f.encodingsOf(result)) > 0 }

// forms returns the result in every encoding. Looking for those first spares encoding it again for each field.
func (r Result) forms() (all []string) {
	for _, e := range encodings() {
		all = append(all, e.write(r.Text), e.write(r.Key))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (f field) containsAny(forms []string) bool {
	return slices.ContainsFunc(forms, func(form string) bool { return form != "" && strings.Contains(f.text, form) })
}

// locate sets each call's Places to the fields that contain its result. It takes the call's Before and After from the first of them.
func locate(calls []Call, fields []field) {
	forms := make([][]string, len(calls))
	for i, call := range calls {
		forms[i] = call.forms()
	}
	for _, f := range fields {
		var tokens []string
		var first []*Call
		for i := range calls {
			call := &calls[i]
			if !f.containsAny(forms[i]) || (!f.has(call.Text) && !f.has(call.Key)) {
				continue
			}
			call.Places = append(call.Places, f.Place)
			if len(call.Places) == 1 && f.has(call.Text) {
				first = append(first, call)
			}
			if f.has(call.Text) {
				tokens = append(tokens, f.encodingsOf(call.Text)[0].write(call.Text), "")
			}
		}
		steady := strings.NewReplacer(tokens...)
		for _, call := range first {
			const reach = 80
			before, after, _ := strings.Cut(f.text, f.encodingsOf(call.Text)[0].write(call.Text))
			before = steady.Replace(before)
			after, _, _ = strings.Cut(steady.Replace(after), "\n")
			call.Before, call.After = strings.ToValidUTF8(before[max(len(before)-reach, 0):], ""), strings.ToValidUTF8(after[:min(len(after), reach)], "")
		}
	}
}
