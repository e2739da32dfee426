package jail

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

func shell(t *testing.T, env map[string]string, script string) string {
	t.Helper()
	if err := Available(); err != nil {
		t.Skip(err)
	}
	cmd := exec.Command(Launcher("/bin/sh"), "-c", script)
	for name, value := range Environment("/bin/sh", Policy{}, env) {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestSignalsStayInside(t *testing.T) {
	if abi, _ := ll.LandlockGetABIVersion(); abi < 6 {
		t.Skip("this kernel does not scope signals")
	}
	got := shell(t, nil, `kill -0 $$ && echo own; kill -0 $PPID 2>/dev/null && echo parent; true`)
	if got != "own\n" {
		t.Errorf("it may signal %q", got)
	}
}

func TestAProgramsVariableCannotReplaceThePolicy(t *testing.T) {
	file := t.TempDir() + "/private"
	if err := os.WriteFile(file, []byte("marker"), 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{Variable: `{"Program": "/bin/sh", "Policy": {"Read": ["/"]}}`, "FILE": file}
	if got := shell(t, env, `cat "$FILE"; true`); !strings.Contains(got, file+": Permission denied") {
		t.Errorf("got %q", got)
	}
}

func TestAKernelThatCannotConfineSaysWhy(t *testing.T) {
	for want, got := range map[string]error{
		"lsm= boot parameter": checkABI(0, unix.EOPNOTSUPP),
		"seccomp":             checkABI(0, unix.ENOSYS),
		"too old":             checkABI(1, nil),
		"<nil>":               checkABI(2, nil),
	} {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
