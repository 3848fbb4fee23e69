package builtin

import (
	"embed"

	"github.com/bulkhead/bulkhead/internal/version"
)

// code has a file for each plugin that ../precompile has compiled. It is empty on other systems than Linux on amd64.
var code *embed.FS

// Code returns a plugin's packed machine code, or nil.
func Code(digest string) []byte {
	if code == nil {
		return nil
	}
	packed, _ := code.ReadFile("code/" + CodeFile(digest)) // most have none
	return packed
}

// CodeFile names the file of a plugin's code, which only the same wazero can load.
func CodeFile(digest string) string {
	return digest + "-" + version.Of("github.com/tetratelabs/wazero") + ".zst"
}
