// Package jail starts a program that can access only the files that it is granted, using Landlock.
//
// A process can only confine itself, so this binary is started again as a launcher, which
// confines itself and then executes the program. Confining one of our own threads would be
// unsafe: its children could read our memory through it.
package jail

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
)

const (
	// Variable is set when this binary is started only to confine and then run another program.
	Variable = "RECONCILER_JAIL"
	// passedPrefix is put before the names of the program's environment variables,
	// so that they cannot affect the launcher, which starts unconfined. The launcher removes the prefix again.
	passedPrefix = Variable + "_"
	// ownPID, in the value of an environment variable, is replaced with the program's own process ID.
	ownPID = "@" + Variable + "_PID@"
	// self is the path of the running binary. It works even if the binary's file has since been replaced.
	self = "/proc/self/exe"
)

// Policy lists the files and folders that a program may use, besides the system's programs, libraries
// and certificates. Symlinks are followed, and missing paths are skipped.
type Policy struct {
	// Paths in Read may be read and executed. Paths in Write may also be modified.
	Read, Write []string
	// LowPriority lets other programs have the processor first.
	LowPriority bool
}

// launchSpec is the value of Variable, as JSON.
type launchSpec struct {
	Program string
	Policy  Policy
}

// Launcher returns the executable to start in order to run a program confined: this binary or, without Landlock, the program itself.
func Launcher(program string) string {
	if Available() != nil {
		return program
	}
	return self
}

// Environment returns the environment for the Launcher, given the environment that the program should get.
func Environment(program string, policy Policy, env map[string]string) map[string]string {
	if Available() != nil {
		return env
	}
	encoded, _ := json.Marshal(launchSpec{program, policy}) // strings always encode
	wrapped := map[string]string{Variable: string(encoded)}
	for name, value := range env {
		wrapped[passedPrefix+name] = value
	}
	return wrapped
}

// ReachablePID returns, for use in an environment variable, the ID of a process that the program may signal.
// That is the program's own if it is confined, and pid otherwise.
func ReachablePID(pid int) string {
	if Available() != nil {
		return strconv.Itoa(pid)
	}
	return ownPID
}

// unwrap restores the program's environment from the launcher's, by stripping passedPrefix.
// If a variable is set both with and without the prefix, the one without it wins.
func unwrap(environ []string) []string {
	var own, passed []string
	isOwn := map[string]bool{}
	for _, pair := range environ {
		name, _, _ := strings.Cut(pair, "=")
		if rest, found := strings.CutPrefix(pair, passedPrefix); found {
			passed = append(passed, strings.ReplaceAll(rest, ownPID, strconv.Itoa(os.Getpid())))
		} else if name != Variable {
			own = append(own, pair)
			isOwn[name] = true
		}
	}
	for _, pair := range passed {
		if name, _, _ := strings.Cut(pair, "="); !isOwn[name] {
			own = append(own, pair)
		}
	}
	return own
}

// init does the launcher's work, so main is never reached in a launcher. Go runs it
// before most other packages are initialised, which would take ten times as long.
func init() {
	if encoded := os.Getenv(Variable); encoded != "" {
		fmt.Fprintln(os.Stderr, launch(encoded, os.Args[1:]))
		os.Exit(2)
	}
}

// launch confines this process, and then replaces it with the program. encoded is the value of Variable. It returns only on failure.
func launch(encoded string, args []string) error {
	var spec launchSpec
	if err := json.Unmarshal([]byte(encoded), &spec); err != nil {
		return fmt.Errorf("%s is not for users to set: %w", Variable, err)
	}
	return enter(spec, args)
}
