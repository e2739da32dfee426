package tofu

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"
)

const (
	moduleDir = "module"
	// StateFile is where a workspace's state is, unless it has a backend.
	StateFile = "terraform.tfstate"
	// RefusedFile is where OpenTofu leaves a state that the backend has refused.
	RefusedFile = "errored.tfstate"
	// VariablesFile outranks the variables that a module brings along.
	VariablesFile = "reconciler.tfvars.json"
)

// Workspace is a root module in a private folder. Close removes it.
type Workspace struct {
	tool *Tool
	top  string
	lock *flock.Flock
	env  map[string]string
	tf   *tfexec.Terraform
	// ephemeral names the variables that the plan does not keep.
	ephemeral []string
}

// Open makes an empty workspace whose processes get env, and little else.
func (t *Tool) Open(env map[string]string) (_ *Workspace, err error) {
	program, err := t.find()
	if err != nil {
		return nil, err
	}
	t.sweeping.Do(t.sweep)
	t.opened.Add(1)
	w := &Workspace{tool: t}
	if w.top, err = os.MkdirTemp(t.workDir(), workPrefix); err != nil {
		return nil, err
	}
	w.top, _ = filepath.Abs(w.top) // it was just made there
	w.lock, w.env = flock.New(filepath.Join(w.top, "lock")), t.environment(w.top, env)
	if err = errors.Join(w.lock.Lock(), os.Mkdir(w.Path(""), 0o700)); err == nil {
		w.tf, err = tfexec.NewTerraform(w.Path(""), program)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close removes all that the workspace holds.
func (w *Workspace) Close() {
	_ = os.RemoveAll(w.top) // a later sweep takes what is left
	_ = w.lock.Close()
}

// Path returns that of a file in the root module.
func (w *Workspace) Path(name string) string { return filepath.Join(w.top, moduleDir, name) }

// Write puts a value into the root module as JSON.
func (w *Workspace) Write(name string, content any) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return w.WriteText(name, text)
}

// WriteText replaces a file, and follows no link that a module has brought. Nil removes it.
func (w *Workspace) WriteText(name string, text []byte) error {
	if err := os.RemoveAll(w.Path(name)); err != nil || text == nil {
		return err
	}
	return os.WriteFile(w.Path(name), text, 0o600)
}

// terraform sets the environment of the next command.
func (w *Workspace) terraform(further map[string]string) *tfexec.Terraform {
	// SetEnv refuses TF_VAR_*, which has no equal among the options, but keeps the very map.
	env := map[string]string{}
	_ = w.tf.SetEnv(env)
	maps.Copy(env, w.env)
	maps.Copy(env, further)
	return w.tf
}

// Use makes the workspace one of a single provider, which is called LocalName.
func (w *Workspace) Use(ctx context.Context, p Provider) error {
	dir, lock, err := w.tool.install(ctx, p)
	if err != nil {
		return err
	}
	w.env["TF_DATA_DIR"] = string(dir)
	return errors.Join(w.WriteText(lockFile, lock), w.Write("requirements.tf.json", p.requirement()))
}

// Fetch fills an empty workspace from an address.
func (w *Workspace) Fetch(ctx context.Context, address string, c Credentials) error {
	return w.Init(ctx, c, tfexec.FromModule(address), tfexec.Backend(false))
}

// Init downloads what the root module needs. The credentials are gone afterwards.
func (w *Workspace) Init(ctx context.Context, c Credentials, options ...tfexec.InitOption) error {
	home, err := os.MkdirTemp(w.top, "download")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(home) }() // Close tries again
	env, err := w.tool.downloading(home, c)
	if err != nil {
		return err
	}
	var out bytes.Buffer
	return explain(ctx, w.terraform(env).InitJSON(ctx, &out, options...), &out)
}

// Plan makes the plan that Apply carries out. It changes nothing, and takes no lock.
func (w *Workspace) Plan(ctx context.Context, destroy bool) (*tfjson.Plan, error) {
	options := []tfexec.PlanOption{tfexec.Out(w.planFile()), tfexec.Lock(false), tfexec.Destroy(destroy)}
	if w.hasVariables() {
		options = append(options, tfexec.VarFile(VariablesFile))
	}
	var out bytes.Buffer
	if _, err := w.terraform(nil).PlanJSON(ctx, &out, options...); err != nil {
		return nil, explain(ctx, err, &out)
	}
	plan, err := w.tf.ShowPlanFile(ctx, w.planFile(), tfexec.JSONNumber(true))
	if err == nil && plan.Config != nil && plan.Config.RootModule != nil {
		w.ephemeral = slices.DeleteFunc(slices.Collect(maps.Keys(plan.Config.RootModule.Variables)), func(name string) bool { return plan.Variables[name] != nil })
	}
	return plan, err
}

func (w *Workspace) hasVariables() bool {
	_, err := os.Stat(w.Path(VariablesFile))
	return err == nil
}

func (w *Workspace) planFile() string { return filepath.Join(w.top, "plan") }

// Apply carries out the plan. When ctx ends, OpenTofu is asked to stop and to save its state.
func (w *Workspace) Apply(ctx context.Context) error {
	// Given again, the variables that a file has outranked in the plan are refused.
	maps.DeleteFunc(w.env, func(name, _ string) bool {
		variable, is := strings.CutPrefix(name, "TF_VAR_")
		return is && !slices.Contains(w.ephemeral, variable)
	})
	options := []tfexec.ApplyOption{tfexec.DirOrPlan(w.planFile())}
	if len(w.ephemeral) > 0 && w.hasVariables() {
		options = append(options, tfexec.VarFile(VariablesFile))
	}
	var out bytes.Buffer
	return explain(ctx, w.terraform(nil).ApplyJSON(ctx, &out, options...), &out)
}

// State returns the local state, or nil if there is none or it is being written.
func (w *Workspace) State() ([]byte, error) {
	content, err := os.ReadFile(w.Path(StateFile))
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !json.Valid(content)) {
		return nil, nil
	}
	return content, err
}

// Pull returns the state from a backend, or the newer one that it has refused.
func (w *Workspace) Pull(ctx context.Context) ([]byte, error) {
	if refused, err := os.ReadFile(w.Path(RefusedFile)); err == nil {
		return refused, nil
	}
	content, err := w.terraform(nil).StatePull(ctx)
	return []byte(content), err
}

// Show returns the values in the state.
func (w *Workspace) Show(ctx context.Context) (*tfjson.StateValues, error) {
	state, err := w.terraform(nil).Show(ctx, tfexec.JSONNumber(true))
	if err != nil || state.Values == nil {
		return &tfjson.StateValues{RootModule: &tfjson.StateModule{}}, err
	}
	return state.Values, nil
}

// Schema asks a provider for its schema.
func (t *Tool) Schema(ctx context.Context, p Provider) (*tfjson.ProviderSchema, error) {
	w, err := t.Open(nil)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := w.Use(ctx, p); err != nil {
		return nil, err
	}
	all, err := w.terraform(nil).ProvidersSchema(ctx)
	if err != nil {
		return nil, err
	}
	for _, only := range all.Schemas {
		return only, nil
	}
	return nil, errors.New("the provider has no schema")
}
