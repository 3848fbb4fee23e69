package builtin

import "embed"

//go:embed code
var linuxCode embed.FS

func init() { code = &linuxCode }
