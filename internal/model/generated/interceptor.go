package generated

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

const (
	// maxCalls and maxBytes limit the values that a chart may generate, so that its ledger, compressed, fits in a Secret.
	maxCalls = 2000
	maxBytes = 1 << 20
	// Marker is prepended to each template, to tell the Interceptor which template is being rendered.
	Marker = "{{ reconcilerEnters . }}"
	// skew is how far Options.Skewed moves the clock. It is chosen to change every part of a date, from the year to the second.
	skew = 400*24*time.Hour + 13*time.Hour + 31*time.Minute + 31*time.Second
)

func replayedFunctions() []string {
	return []string{
		"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle", "now", "ago",
		"bcrypt", "htpasswd", "encryptAES", "genPrivateKey", "genCA", "genCAWithKey",
		"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
	}
}

// Options controls what template functions such as randAlphaNum and now return in one render.
type Options struct {
	Presets Presets
	// Skewed shifts the clock, so that comparing two renders reveals the fields that depend on the time.
	Skewed bool
}

// Interceptor wraps the template functions that generate values, such as randAlphaNum, while a worker process renders one chart.
// It records each call, and returns a preset result for the call if there is one.
type Interceptor struct {
	// Calls lists the calls so far, in order.
	Calls []Call

	sprig    template.FuncMap
	queues   map[CallSite][]Result
	template string
	// bytes is the size of the results in Calls.
	bytes int
}

// NewInterceptor returns an Interceptor, and the template functions that replace Sprig's.
func NewInterceptor(options Options) (*Interceptor, template.FuncMap) {
	in := &Interceptor{sprig: sprig.TxtFuncMap(), queues: map[CallSite][]Result{}}
	for _, call := range options.Presets {
		in.queues[call.CallSite] = append(in.queues[call.CallSite], call.Result)
	}
	if options.Skewed {
		in.sprig["now"] = func() time.Time { return time.Now().Add(skew) }
	}
	functions := template.FuncMap{"reconcilerEnters": in.enter, "keys": sortedKeys, "values": sortedValues}
	for _, name := range replayedFunctions() {
		functions[name] = reflect.MakeFunc(reflect.TypeOf(in.sprig[name]), func(args []reflect.Value) []reflect.Value { return in.call(name, args) }).Interface()
	}
	return in, functions
}

// enter is the function that Marker calls. It records .Template.Name as the current template.
// Inside an include, .Template.Name is still the including file, so calls there count as that file's.
func (in *Interceptor) enter(context any) string {
	var about struct{ Name string }
	if top := reflect.ValueOf(context); top.Kind() == reflect.Map && top.Type().Key() == reflect.TypeFor[string]() {
		if found := top.MapIndex(reflect.ValueOf("Template")); found.IsValid() {
			text, _ := json.Marshal(found.Interface()) // on an error, the name stays empty
			_ = json.Unmarshal(text, &about)
		}
	}
	if about.Name != "" {
		in.template = about.Name
	}
	return ""
}

func (in *Interceptor) call(name string, args []reflect.Value) []reflect.Value {
	if len(in.Calls) == maxCalls {
		panic(fmt.Errorf("the chart generates more than the limit of %d values", maxCalls)) // text/template turns the panic into an error
	}
	function := reflect.ValueOf(in.sprig[name])
	call := Call{CallSite: CallSite{in.template, name, digestOf(args)}, Arguments: argumentsOf(args)}
	if queue := in.queues[call.CallSite]; len(queue) > 0 {
		call.Result, in.queues[call.CallSite] = queue[0], queue[1:]
	}
	if call.Text == "" {
		call.MissingCAKey = slices.ContainsFunc(in.Calls, func(ca Call) bool { return ca.Keyless && ca.Text == call.Arguments.Issuer })
		if call.MissingCAKey {
			args[4] = reflect.ValueOf(in.sprig["genCA"]).Call([]reflect.Value{reflect.ValueOf("stand-in"), reflect.ValueOf(1)})[0]
		}
		out := function.Call(args)
		if len(out) > 1 && !out[1].IsNil() {
			return out
		}
		call.Result = resultOf(out[0])
	}
	in.bytes += len(call.Text) + len(call.Key)
	if in.bytes > maxBytes {
		panic(fmt.Errorf("the chart generates more than the limit of %d MiB of values", maxBytes>>20))
	}
	in.Calls = append(in.Calls, call)
	return []reflect.Value{call.as(function.Type().Out(0)), reflect.Zero(reflect.TypeFor[error]())}[:function.Type().NumOut()]
}

// certificate mirrors Sprig's unexported certificate type, so that reflection can convert between the two.
type certificate struct{ Cert, Key string }

func asCertificate(v reflect.Value) (certificate, bool) {
	if !v.CanConvert(reflect.TypeFor[certificate]()) {
		return certificate{}, false
	}
	return v.Convert(reflect.TypeFor[certificate]()).Interface().(certificate), true
}

func resultOf(v reflect.Value) Result {
	if c, is := asCertificate(v); is {
		return Result{Text: c.Cert, Key: c.Key}
	}
	if instant, is := v.Interface().(time.Time); is {
		return Result{Text: instant.Format(time.RFC3339Nano)}
	}
	return Result{Text: fmt.Sprint(v.Interface())}
}

func (r Result) as(t reflect.Type) reflect.Value {
	switch t {
	case reflect.TypeFor[string]():
		return reflect.ValueOf(r.Text)
	case reflect.TypeFor[int]():
		n, _ := strconv.Atoi(r.Text) // cannot fail: resultOf formatted the text, or adopt checked it
		return reflect.ValueOf(n)
	case reflect.TypeFor[time.Time]():
		instant, _ := time.Parse(time.RFC3339Nano, r.Text) // cannot fail: resultOf formatted the text
		return reflect.ValueOf(instant)
	}
	return reflect.ValueOf(certificate{r.Text, r.Key}).Convert(t)
}

func digestOf(args []reflect.Value) string {
	sum := sha256.New()
	for _, arg := range args {
		_ = json.NewEncoder(sum).Encode(arg.Interface()) // cannot fail: the arguments are plain data
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

func argumentsOf(args []reflect.Value) (a Arguments) {
	for _, arg := range args {
		switch value := arg.Interface().(type) {
		case string:
			a.Texts = append(a.Texts, value)
		case int:
			a.Numbers = append(a.Numbers, value)
		case []any:
			for _, name := range value {
				a.Names = append(a.Names, fmt.Sprint(name))
			}
		default:
			if ca, is := asCertificate(arg); is {
				a.Issuer = ca.Cert
			}
		}
	}
	return a
}

// sortedKeys and sortedValues replace Sprig's keys and values functions, which return a different order in each render.
func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}
