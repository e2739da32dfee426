package cuepkg

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/load"
	"cuelang.org/go/cue/token"

	"github.com/reconciler/reconciler/internal/model/api"
	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
	"github.com/reconciler/reconciler/internal/render/manifest"
)

func (e *evaluation) folder() object.Position {
	return object.Position{File: e.files.view.Label(e.dir)}
}

// position converts a CUE position to a file and line. It returns false outside the user's files, as in a downloaded module.
func (e *evaluation) position(pos token.Pos) (object.Position, bool) {
	name, ok := e.files.inRepository(pos.Filename())
	if !ok {
		return object.Position{}, false
	}
	return object.Position{File: e.files.view.Label(name), Line: pos.Line()}, true
}

// failLoad reports why a package did not load. If a setting such as cue.tags is the cause, the finding points at that setting.
func (e *evaluation) failLoad(err error, options api.CUE) {
	_, none := errors.AsType[*load.NoFilesError](err)
	text := err.Error()
	switch readErr := e.files.view.FirstError(); {
	case readErr != nil: // the failed read is the root cause
		e.out.report(manifest.ReadError(readErr))
	case none && options.Package != "":
		e.out.report(finding.InSetting("cue.package", "no file in %s is of package %s", e.folder(), options.Package))
	case none:
		e.out.report(finding.At(e.folder(), "has no CUE file to evaluate").
			WithFix("CUE skips _*.cue, *_tool.cue, *_test.cue and files whose @if does not hold"))
	case strings.HasPrefix(text, "found packages"):
		text, _, _ = strings.Cut(text, " in \"")
		e.out.report(finding.At(e.folder(), "%s", text).WithFix("choose one with source.cue.package"))
	case strings.HasPrefix(text, "no tag for") || strings.Contains(text, "not used in any file"):
		e.out.report(finding.InSetting("cue.tags", "%s", text).WithFix("mark a field with @tag, or remove it"))
	default:
		e.fail(err)
	}
}

// fail reports each of CUE's errors at its first position in the user's files.
func (e *evaluation) fail(err error) {
	hasSecrets := slices.ContainsFunc(e.texts(), func(text string) bool { return strings.Contains(text, "Secret") })
	for _, one := range cueerrors.Errors(err) {
		f := finding.At(e.folder(), "%s", addedPrefix.ReplaceAllString(message(one, hasSecrets), ""))
		if !strings.HasPrefix(f.Message, "import failed") { // the path of an import error is not a field
			f.Field = strings.Join(one.Path(), ".")
		}
		places := e.places(one)
		if len(places) > 0 {
			f.Position = places[0]
		}
		if len(places) > 1 {
			f.Fix = "see also " + strings.Trim(fmt.Sprint(places[1:min(len(places), 4)]), "[]")
		}
		if f.Message == "field not allowed" {
			f.Message, f.Fix = "unknown field", e.suggestField(one.Path())
		}
		if one.Position().Filename() == expressionField {
			f = finding.InSetting(expressionField, "%s", f.Message)
		}
		e.out.report(f)
	}
}

func (e *evaluation) places(err cueerrors.Error) []object.Position {
	var places []object.Position
	for _, pos := range cueerrors.Positions(err) {
		if at, ok := e.position(pos); ok && !slices.Contains(places, at) {
			places = append(places, at)
		}
	}
	return places
}

// suggestField returns a "did you mean" hint for an unknown field, which is the last element of path.
func (e *evaluation) suggestField(path []string) string {
	parent, wrong := e.value, path[len(path)-1]
	for _, step := range path[:len(path)-1] {
		if index, err := strconv.Atoi(step); err == nil {
			parent = parent.LookupPath(cue.MakePath(cue.Index(index)))
		} else {
			parent = parent.LookupPath(cue.ParsePath(step))
		}
	}
	var names []string
	for fields, err := parent.Fields(cue.Optional(true)); err == nil && fields.Next(); {
		if name := fields.Selector().Unquoted(); name != wrong {
			names = append(names, name)
		}
	}
	return finding.Suggest(wrong, names, "its definition has no such field")
}

var stringLiteral = regexp.MustCompile(`(?s)""".*?"""|'''.*?'''|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`)

// message formats an error with any possible secret masked. In a package that has a Secret, any string may be one.
func message(err cueerrors.Error, hasSecrets bool) string {
	format, args := err.Msg()
	if mayBeSecret(err.Path(), hasSecrets) || strings.HasPrefix(format, "expected ") {
		return maskArguments(format, args)
	}
	text := strings.TrimPrefix(cueerrors.String(err), strings.Join(err.Path(), ".")+": ")
	if hasSecrets && len(err.Path()) > 0 && !strings.HasPrefix(text, "reference ") && !strings.HasPrefix(text, "import failed") {
		return stringLiteral.ReplaceAllString(text, object.Masked)
	}
	return text
}

func mayBeSecret(path []string, hasSecrets bool) bool {
	return slices.ContainsFunc(path, func(field string) bool {
		field = strings.ToLower(field)
		return (field == "data" && hasSecrets) || field == "stringdata" ||
			strings.Contains(field, "secret") || strings.Contains(field, "password") || strings.Contains(field, "token")
	})
}

// maskArguments formats a CUE error with its arguments masked, since they may be secret. Names of types and of syntax tokens stay visible.
func maskArguments(format string, args []any) string {
	masked := slices.Clone(args)
	for i, arg := range masked {
		text, isText := arg.(string)
		if typeName := fmt.Sprintf("%T", arg); typeName == "adt.Kind" || typeName == "token.Token" || typeName == "int" {
			continue
		}
		if !isText || !strings.HasPrefix(format, "expected ") || i > 0 {
			text = object.Masked
		}
		masked[i] = text
	}
	return fmt.Sprintf(format, masked...)
}
