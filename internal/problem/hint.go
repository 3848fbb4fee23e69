package problem

import (
	"fmt"
	"slices"
	"strings"
)

// Setting is something that a user can change, spelled as on the command line. Where there are no
// flags, as in the controller, [FormatWith] spells it another way.
type Setting string

// The settings that hints name outside the commands.
const (
	Adopt         Setting = "--adopt"
	AllowDeletes  Setting = "--allow-deletes"
	ClusterName   Setting = "--cluster-name"
	Decrypt       Setting = "decrypt = true in the pipeline, or --decrypt for a target with no plugins.toml"
	Force         Setting = "--force"
	Pipeline      Setting = "-p"
	PluginMemory  Setting = "--plugin-memory"
	PluginOutput  Setting = "--plugin-output"
	PluginTimeout Setting = "--plugin-timeout"
	PruneFirst    Setting = "--prune-first"
	Timeout       Setting = "--timeout"
	TrustStored   Setting = "--trust-stored"
	NoHooks       Setting = "--no-hooks"
	Var           Setting = "--var"

	commandLine Setting = "the command line"
)

// Format prints the setting. With %+v its verb comes first: "pass --adopt", or "set spec.adopt".
func (s Setting) Format(w fmt.State, _ rune) {
	if w.Flag('+') && strings.HasPrefix(string(s), "-") {
		s = "pass " + s
	} else if w.Flag('+') {
		s = "set " + s
	}
	fmt.Fprint(w, string(s))
}

// Hint says how to fix a problem.
type Hint struct {
	// Setting is what the hint says to change, or is empty.
	Setting Setting
	text    func(settingName string) string
}

// Hint returns a copy of the error with one more hint. One of the arguments may be a [Setting].
func (e *Error) Hint(format string, args ...any) *Error {
	at := slices.IndexFunc(args, func(arg any) bool { _, ok := arg.(Setting); return ok })
	if at < 0 {
		return e.with("", fmt.Sprintf(format, args...))
	}
	return &Error{e.Kind, e.Err, append(slices.Clip(e.Hints), Hint{args[at].(Setting), func(name string) string {
		return fmt.Sprintf(format, slices.Replace(slices.Clone(args), at, at+1, any(Setting(name)))...)
	}})}
}

// CommandHint is like [Error.Hint], for a fix that can only be made at a command line.
func (e *Error) CommandHint(format string, args ...any) *Error {
	return e.with(commandLine, fmt.Sprintf(format, args...))
}

func (e *Error) with(setting Setting, text string) *Error {
	return &Error{e.Kind, e.Err, append(slices.Clip(e.Hints), Hint{setting, func(string) string { return text }})}
}
