package fleet

import (
	"maps"
	"slices"

	"github.com/argoproj/gitops-engine/pkg/sync/syncwaves"
)

// orderWaves gives each application the siblings that its parent declares in earlier sync waves.
func (r *load) orderWaves() {
	families := map[*App]map[int][]*App{}
	for _, app := range r.fleet.Apps {
		if app.Parent == nil {
			continue
		}
		if families[app.Parent] == nil {
			families[app.Parent] = map[int][]*App{}
		}
		declaration := app.Declaration
		if app.Set != nil { // it is the set that the parent declares
			declaration = app.Set.declaration.Object
		}
		wave := syncwaves.Wave(declaration.Unstructured)
		families[app.Parent][wave] = append(families[app.Parent][wave], app)
	}
	for _, waves := range families {
		var earlier []*App
		for i, wave := range slices.Sorted(maps.Keys(waves)) {
			for _, app := range waves[wave] {
				app.LeadsWave = app.Set == nil && i < len(waves)-1
			}
			r.follow(waves[wave], earlier)
			earlier = append(earlier, slices.DeleteFunc(waves[wave], func(app *App) bool { return !app.LeadsWave })...)
		}
	}
}

// follow puts the applications of a wave after earlier ones, but for those that depend on them.
func (r *load) follow(wave, earlier []*App) {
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
			if r.way(dependant, app.Name, map[string]bool{}) != nil {
				app.EarlierWaves = slices.DeleteFunc(slices.Clone(app.EarlierWaves), func(name string) bool { return name == dependant })
			}
		}
	}
}
