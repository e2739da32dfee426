package fleet

import (
	"maps"
	"slices"
	"strings"

	"github.com/reconciler/reconciler/internal/model/finding"
	"github.com/reconciler/reconciler/internal/model/object"
)

func checkDependencies(f *Fleet, pending *pendingTracker, offline bool) {
	for _, app := range f.Apps {
		for i, name := range app.Spec.DependsOn {
			at := object.At("spec", "dependsOn").Item(i, nil)
			if f.App(name) == nil {
				fix := finding.Suggest(name, f.Names(), "remove it, or declare that application")
				if f.Partial {
					fix += " (another error may be hiding it)"
				}
				unknown := finding.In(app.Declaration(), at, "no application is named %q", name).WithFix("%s", fix)
				if f.Unevaluated && offline {
					unknown.Severity = finding.Warning
				}
				app.report(unknown)
				if slices.ContainsFunc(f.incompleteParents, (*App).Pending) {
					pending.markPending(app)
				}
			} else if chain := dependencyPath(f, name, app.Name, map[string]bool{}); chain != nil {
				cycle := strings.Join(append([]string{app.Name}, chain...), " → ")
				app.report(finding.In(app.Declaration(), at, "is a cycle: %s", cycle).WithFix("remove one of its links"))
			}
		}
	}
}

// dependencyPath returns the chain of dependencies from one application to another, or nil.
func dependencyPath(f *Fleet, from, to string, seen map[string]bool) []string {
	if from == to {
		return []string{to}
	}
	app := f.App(from)
	if app == nil || seen[from] {
		return nil
	}
	seen[from] = true
	for _, next := range app.Prerequisites() {
		if rest := dependencyPath(f, next, to, seen); rest != nil {
			return slices.Insert(rest, 0, from)
		}
	}
	return nil
}

// orderWaves makes each application wait for those of the same parent that are in earlier sync waves.
func orderWaves(f *Fleet) {
	byParent := map[*App]map[int][]*App{}
	for _, app := range f.Apps {
		if app.Parent == nil {
			continue
		}
		if byParent[app.Parent] == nil {
			byParent[app.Parent] = map[int][]*App{}
		}
		declaration := app.declaration
		if app.Set != nil { // a generated application takes the sync wave of its ApplicationSet
			declaration = app.Set.declaration
		}
		wave := declaration.wave
		byParent[app.Parent][wave] = append(byParent[app.Parent][wave], app)
	}
	for _, waves := range byParent {
		var earlier []*App
		for i, wave := range slices.Sorted(maps.Keys(waves)) {
			for _, app := range waves[wave] {
				app.LeadsWave = app.Set == nil && i < len(waves)-1
			}
			waitForEarlier(f, waves[wave], earlier)
			earlier = append(earlier, slices.DeleteFunc(waves[wave], func(app *App) bool { return !app.LeadsWave })...)
		}
	}
}

// waitForEarlier makes the applications of a wave wait for earlier ones, except where that would form a cycle with dependsOn.
func waitForEarlier(f *Fleet, wave, earlier []*App) {
	var names, dependants []string
	for _, app := range earlier {
		names = append(names, app.Name)
		if len(app.Prerequisites()) > 0 {
			dependants = append(dependants, app.Name)
		}
	}
	for _, app := range wave {
		app.EarlierWaves = names
		for _, dependant := range dependants {
			if dependencyPath(f, dependant, app.Name, map[string]bool{}) != nil {
				app.EarlierWaves = slices.DeleteFunc(slices.Clone(app.EarlierWaves), func(name string) bool { return name == dependant })
			}
		}
	}
}
