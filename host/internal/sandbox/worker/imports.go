package worker

import (
	"errors"
	"fmt"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/bulkhead/bulkhead/abi"
)

// checkInterface explains why a valid module is still no plugin.
func checkInterface(module wazero.CompiledModule) error {
	const hint = "\nhint: build the plugin as a WASI preview 1 command; with Go, set GOOS=wasip1 GOARCH=wasm"
	for _, function := range module.ImportedFunctions() {
		switch from, name, _ := function.Import(); from {
		case wasi_snapshot_preview1.ModuleName, abi.ImportModule:
		case "gojs", "go":
			return errors.New("the module was built for GOOS=js" + hint)
		default:
			return fmt.Errorf("the module imports %s.%s, which the sandbox does not offer%s", from, name, hint)
		}
	}
	if module.ExportedFunctions()["_start"] == nil || len(module.ExportedMemories()) == 0 {
		return errors.New("the module does not export _start and its memory" + hint)
	}
	return nil
}
