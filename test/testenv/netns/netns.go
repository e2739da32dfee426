//go:build linux

package netns

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// insideVariable is set in the copy of the test binary that runs in a network namespace.
const insideVariable = "TEST_NETWORK_NAMESPACE"

// Enter reports whether Rerun has started this process. If so, it brings up loopback.
func Enter() (inside bool, err error) {
	if os.Getenv(insideVariable) == "" {
		return false, nil
	}
	if err := raiseLoopback(); err != nil {
		return true, fmt.Errorf("bring up loopback: %w", err)
	}
	return true, nil
}

// Rerun runs this program to its end in a new namespace, with the same arguments and then some more.
func Rerun(args ...string) error {
	inside := exec.Command("/proc/self/exe", slices.Concat(os.Args[1:], args)...)
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	inside.Env = append(os.Environ(), insideVariable+"=1")
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() != 0 {
		inside.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		inside.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		inside.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	if err := inside.Run(); err != nil {
		return fmt.Errorf("in a network namespace: %w", err)
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket) //nolint:errcheck // nothing was written
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
