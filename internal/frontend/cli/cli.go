// Package cli defines the commands. As in kubectl, a command has a constructor, an options struct for
// its own flags, and a run method. It prints through streams, and gets its clients from a factory.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reconciler/reconciler/internal/base/isolate"
	"github.com/reconciler/reconciler/internal/base/version"
	"github.com/reconciler/reconciler/internal/fleet"
	"github.com/reconciler/reconciler/internal/frontend/report"
	"github.com/reconciler/reconciler/internal/model/finding"
)

// Process is the environment that a command runs in.
type Process struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	Now            func() time.Time
	// ControlPlane runs a sandbox's API server in this process. Package main supplies it, so that this package need not link the API server.
	ControlPlane func(ctx context.Context, dir string, ready func()) error
}

// exitCode is an error that sets the exit status and prints no message.
type exitCode int

const (
	exitDiffers exitCode = 1
	exitError   exitCode = 2
	exitHeld    exitCode = 3
)

func (e exitCode) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs a command, and returns its exit status.
func Main(ctx context.Context, p Process) int {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	logrus.SetOutput(io.Discard) // Argo CD's notifications engine logs its settings there
	f := newFactory(p)
	err := newRootCommand(f).ExecuteContext(ctx)
	f.close()
	if status, silent := errors.AsType[exitCode](err); silent || err == nil {
		return int(status)
	}
	f.streams.printError(err)
	return int(exitError)
}

func newRootCommand(f factory) *cobra.Command {
	root := &cobra.Command{
		Use:   "reconciler",
		Short: "Make a Kubernetes cluster match a git repository",
		Long: "reconciler reads Argo CD's declarations, YAML and CUE from a folder or a git repository,\n" +
			"makes one plan against the cluster, and applies it inside sync windows.",
		Example:       "  reconciler apply examples/quickstart --sandbox --wait",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := setFromEnv(cmd.Flags(), f.process.Getenv)
			return cmp.Or(f.streams.checkFormat(cmd), err)
		},
	}
	root.SetArgs(f.process.Args)
	root.SetOut(f.streams.stdout)
	root.SetErr(f.streams.stderr)
	root.SetFlagErrorFunc(flagError)
	addGroup(root, "Check, with no cluster:", newValidateCommand(f), newRenderCommand(f), newWindowsCommand(f))
	addGroup(root, "Sync:", newDiffCommand(f), newApplyCommand(f), newRunCommand(f), newPromoteCommand(f))
	addGroup(root, "Inspect and control:", newUICommand(f), newStatusCommand(f), newLogsCommand(f), newHistoryCommand(f),
		newApproveCommand(f), newSuspendCommand(f), newResumeCommand(f), newRollbackCommand(f), newActionCommand(f))
	root.AddCommand(newInitCommand(f), newSandboxCommand(f), newTokenCommand(f), newVersionCommand(f), newWorkerCommand(f), newTofuJobCommand(f), newCloudLoginCommand(f),
		newGroupCommand("cluster", "Register the clusters to deploy to", newClusterAddCommand(f)),
		newImportCommand(f),
		newGroupCommand("schema", "Work with the CUE definitions that validate uses", newSchemaImportCommand(f), newSchemaExportCommand(f)),
		newGroupCommand("state", "Move the state of SaaS objects in and out, in OpenTofu's format", newStateExportCommand(f), newStateImportCommand(f)))
	addBuiltinExamples(root)
	return root
}

func newVersionCommand(f factory) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Example: "  reconciler version", Args: maxArgs(0)}
	f.streams.addOutputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error { return f.streams.print(report.Version{Info: version.Read()}) }
	return cmd
}

// newWorkerCommand returns the hidden command that each isolated worker process runs.
func newWorkerCommand(f factory) *cobra.Command {
	return &cobra.Command{Use: isolate.Command, Hidden: true, RunE: func(*cobra.Command, []string) error {
		return fleet.Evaluators().Serve(f.streams.stdin, f.streams.stdout)
	}}
}

func flagError(cmd *cobra.Command, err error) error {
	fix := "see " + cmd.CommandPath() + " --help"
	if unknown, found := strings.CutPrefix(err.Error(), "unknown flag: "); unknown == "--dry-run" {
		fix = "reconciler diff shows the plan, and writes nothing"
	} else if found {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
		fix = finding.Suggest(unknown, names, fix)
	}
	return fmt.Errorf("%w; %s", err, fix)
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// addBuiltinExamples gives cobra's own commands their examples.
func addBuiltinExamples(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  reconciler help diff"
		case "completion":
			cmd.Example = "  source <(reconciler completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = "  reconciler completion " + shell.Name()
			}
		}
	}
}
