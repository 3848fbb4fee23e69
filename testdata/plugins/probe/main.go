//go:build wasip1

// Probe is a plugin for tests. It carries out the actions in its config, in
// order, and reports what each gave as a warning.
package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
)

func main() {
	guest.Main(func(list *abi.ResourceList) error {
		var config struct{ Do []string }
		if err := list.Config(&config); err != nil {
			return err
		}
		for _, action := range config.Do {
			verb, argument, _ := strings.Cut(action, " ")
			result, err := act(list, verb, argument)
			if pathErr, ok := errors.AsType[*os.PathError](err); ok {
				err = pathErr.Err
			}
			if err != nil {
				result = fmt.Sprint("error: ", err)
			}
			list.Warnf(nil, "", "%s", result)
		}
		return nil
	})
}

func coded(err error) error {
	if refusal, ok := errors.AsType[*abi.Refusal](err); ok {
		return fmt.Errorf("%s: %w", refusal.Code, err)
	}
	return err
}

var hoard [][]byte

func act(list *abi.ResourceList, verb, argument string) (string, error) {
	switch verb {
	case "read":
		data, err := os.ReadFile(argument)
		return string(data), err
	case "need":
		if _, err := os.ReadFile(argument); err != nil {
			list.Errorf(nil, "", "%v", err)
		}
	case "list":
		dir, err := os.Open(argument)
		if err != nil {
			return "", err
		}
		names, err := dir.Readdirnames(0) // in the host's order
		return strings.Join(names, " "), err
	case "stat":
		info, err := os.Stat(argument)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(info.Mode().Type(), " ", info.Size(), " ", info.ModTime().UTC().Format(time.DateOnly)), nil
	case "readlink":
		return os.Readlink(argument)
	case "write":
		return "written", os.WriteFile(argument, []byte("changed"), 0o644)
	case "truncate":
		return "truncated", os.Truncate(argument, 0)
	case "truncate-read-only", "create-read-only":
		return "opened", openReadOnly(argument, verb == "create-read-only")
	case "remove":
		return "removed", os.Remove(argument)
	case "mkdir":
		return "made", os.Mkdir(argument, 0o755)
	case "symlink":
		return "linked", errors.Unwrap(os.Symlink("../..", argument))
	case "env":
		return strings.Join(os.Environ(), " "), nil
	case "time":
		return time.Now().UTC().Format(time.RFC3339Nano), nil
	case "sleep":
		start := time.Now()
		time.Sleep(24 * time.Hour)
		return time.Since(start).Round(time.Hour).String(), nil
	case "random":
		return rand.Text(), nil
	case "request":
		answer, err := guest.Request([]byte(argument))
		return string(answer), err
	case "fetch", "fetch-archive", "fetch-git":
		url, inside, _ := strings.Cut(argument, " ")
		path, err := guest.Fetch(abi.Remote{URL: url, As: abi.RemoteKind(strings.TrimPrefix(verb[len("fetch"):], "-")), Submodules: verb == "fetch-git"})
		if err != nil {
			return "", coded(err)
		}
		return act(list, "read", strings.TrimSuffix(path+"/"+inside, "/"))
	case "fact":
		var value any
		err := guest.Fact(argument, &value)
		return fmt.Sprint(value), coded(err)
	case "call": // a plugin, and the action that it is to carry out
		plugin, action, _ := strings.Cut(argument, " ")
		answer, err := guest.Call(plugin, &abi.ResourceList{Items: list.Items, FunctionConfig: abi.Object{"spec": abi.Object{"do": []string{action}}}})
		if err != nil {
			return "", coded(err)
		}
		list.Items = answer.Items
		return answer.Results[0].Message, nil
	case "must": // fail the step if the action fails
		result, err := act(list, strings.Fields(argument)[0], strings.SplitN(argument, " ", 2)[1])
		if err != nil {
			list.Errorf(nil, "", "%v", err)
		}
		return result, nil
	case "log":
		fmt.Fprintln(os.Stderr, argument)
	case "log-items":
		fmt.Fprintln(os.Stderr, list.Items)
	case "rename":
		for _, item := range list.Items {
			item.Set(argument+item.Name(), "metadata", "name")
		}
	case "add":
		list.Items = append(list.Items, abi.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": abi.Object{"name": argument}})
	case "drop-first":
		list.Items = list.Items[1:]
	case "exit":
		status, _ := strconv.Atoi(argument)
		os.Exit(status)
	case "panic":
		panic(argument)
	case "spin":
		for { //nolint:staticcheck // that is the point
		}
	case "hog":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "flood":
		out := map[string]*os.File{"stdout": os.Stdout, "stderr": os.Stderr}[argument]
		for {
			fmt.Fprint(out, strings.Repeat("x", 1<<16))
		}
	default:
		return "", errors.New("no such action")
	}
	return verb, nil
}

//go:wasmimport wasi_snapshot_preview1 path_open
func pathOpen(dir int32, lookup uint32, path *byte, length uint32, flags uint32, rights, inherited uint64, fdFlags uint32, fd *int32) uint32

// openReadOnly asks only for the right to read, but with a flag that changes the
// file. wazero's own read-only mount lets that through.
func openReadOnly(name string, create bool) error {
	const rootDir, followLinks = 3, 1
	flags := uint32(syscall.OFLAG_TRUNC)
	if create {
		flags = syscall.OFLAG_CREATE
	}
	var fd int32
	path := strings.TrimPrefix(name, "/")
	if errno := pathOpen(rootDir, followLinks, unsafe.StringData(path), uint32(len(path)), flags, syscall.RIGHT_FD_READ, 0, 0, &fd); errno != 0 {
		return syscall.Errno(errno)
	}
	return nil
}
