// Package renderflags has the flags that say how to render a target that has no plugins.toml. The commands that render
// take them, and so does `bundle create`, whose bundle keeps them.
package renderflags

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/program"
)

// Values are what the flags of the same names say. Their paths are on disk, or in a bundle from its project's root.
type Values struct {
	// Paths are jsonnet's search paths, of which the first wins, and PathVariable those of JSONNET_PATH.
	Paths        []string  `json:"jpath,omitempty"`
	PathVariable []string  `json:"jsonnetPath,omitempty"`
	ExtStr       Variables `json:"extStr,omitzero"`
	ExtCode      Variables `json:"extCode,omitzero"`
	TLAStr       Variables `json:"tlaStr,omitzero"`
	TLACode      Variables `json:"tlaCode,omitzero"`
	MaxStack     int       `json:"maxStack,omitempty"`
	Environment  string    `json:"environment,omitempty"`

	LoadRestrictionsNone bool `json:"loadRestrictionsNone,omitempty"`

	ReleaseName string   `json:"releaseName,omitempty"`
	ValuesFiles []string `json:"values,omitempty"` // or URLs, or - for standard input
	Set         []string `json:"set,omitempty"`
	SetString   []string `json:"setString,omitempty"`
	SetFile     []string `json:"setFile,omitempty"`
	SetJSON     []string `json:"setJSON,omitempty"`
	SetLiteral  []string `json:"setLiteral,omitempty"`
}

// Variables are jsonnet variables by name: given as values, or as files to read.
type Variables struct {
	Values map[string]string `json:"values,omitempty"`
	Files  map[string]string `json:"files,omitempty"`
}

// IsZero reports whether there are none.
func (v Variables) IsZero() bool { return len(v.Values)+len(v.Files) == 0 }

// Engines are the flags of jsonnet and kustomize.
func Engines() []cli.Flag {
	const engines = "For jsonnet and kustomize"
	return []cli.Flag{
		&cli.StringSliceFlag{Category: engines, Name: "jpath", Aliases: []string{"J"}, TakesFile: true, Usage: "search `DIR` for jsonnet imports; the last one given wins"},
		&cli.StringSliceFlag{Category: engines, Name: "ext-str", Aliases: []string{"V"}, Usage: "set a jsonnet external variable to a string: `NAME=TEXT`, or NAME to read the environment"},
		&cli.StringSliceFlag{Category: engines, Name: "ext-code", Usage: "set a jsonnet external variable to code: `NAME=CODE`"},
		&cli.StringSliceFlag{Category: engines, Name: "tla-str", Aliases: []string{"A"}, Usage: "set a jsonnet top-level argument to a string: `NAME=TEXT`"},
		&cli.StringSliceFlag{Category: engines, Name: "tla-code", Usage: "set a jsonnet top-level argument to code: `NAME=CODE`"},
		&cli.StringSliceFlag{Category: engines, Name: "ext-str-file", TakesFile: true, Usage: "like --ext-str, from a file: `NAME=FILE`"},
		&cli.StringSliceFlag{Category: engines, Name: "ext-code-file", TakesFile: true, Usage: "like --ext-code, from a file: `NAME=FILE`"},
		&cli.StringSliceFlag{Category: engines, Name: "tla-str-file", TakesFile: true, Usage: "like --tla-str, from a file: `NAME=FILE`"},
		&cli.StringSliceFlag{Category: engines, Name: "tla-code-file", TakesFile: true, Usage: "like --tla-code, from a file: `NAME=FILE`"},
		&cli.IntFlag{Category: engines, Name: "max-stack", DefaultText: "500", Usage: "let jsonnet's calls nest `N` deep"},
		&cli.StringFlag{Category: engines, Name: "environment", Usage: "render the inline Tanka environment `NAME`"},
		&cli.StringFlag{Category: engines, Name: "load-restrictor", Usage: "with `LoadRestrictionsNone`, a kustomization may load files from anywhere in the project"},
	}
}

// ChartCategory heads the flags for a chart.
const ChartCategory = "For a chart, as for helm"

// Chart returns Helm's flags for values and the release name.
func Chart() []cli.Flag {
	return []cli.Flag{
		&cli.StringSliceFlag{Category: ChartCategory, Name: "values", Aliases: []string{"f"}, TakesFile: true, Usage: "read values from `FILE`, a URL, or - for standard input"},
		&cli.StringSliceFlag{Category: ChartCategory, Name: "set", Usage: "set values: `KEY=VALUE`, or several with commas"},
		&cli.StringSliceFlag{Category: ChartCategory, Name: "set-string", Usage: "set values that are strings: `KEY=VALUE`"},
		&cli.StringSliceFlag{Category: ChartCategory, Name: "set-file", Usage: "set values from files: `KEY=FILE`"},
		&cli.StringSliceFlag{Category: ChartCategory, Name: "set-json", Usage: "set values from JSON: `KEY=JSON`, or one object"},
		&cli.StringSliceFlag{Category: ChartCategory, Name: "set-literal", Usage: "set one string, in which nothing is escaped: `KEY=TEXT`"},
		&cli.StringFlag{Category: ChartCategory, Name: "release-name", Usage: "the release's `NAME`, in place of the set's"},
	}
}

func (v *Values) variables() map[string]*Variables {
	return map[string]*Variables{"ext-str": &v.ExtStr, "ext-code": &v.ExtCode, "tla-str": &v.TLAStr, "tla-code": &v.TLACode}
}

// Read returns the values of those flags that a command has.
func Read(cmd *cli.Command) (v Values, err error) {
	v = Values{
		Paths: slices.Clone(cmd.StringSlice("jpath")), MaxStack: cmd.Int("max-stack"), Environment: cmd.String("environment"), ReleaseName: cmd.String("release-name"),
		Set: cmd.StringSlice("set"), SetString: cmd.StringSlice("set-string"), SetFile: cmd.StringSlice("set-file"), SetJSON: cmd.StringSlice("set-json"), SetLiteral: cmd.StringSlice("set-literal"),
	}
	slices.Reverse(v.Paths) // as with the jsonnet command
	v.PathVariable = slices.DeleteFunc(filepath.SplitList(os.Getenv("JSONNET_PATH")), func(name string) bool { _, err := os.Stat(name); return err != nil })
	switch restrictor := cmd.String("load-restrictor"); restrictor {
	case "", "LoadRestrictionsRootOnly":
	case "LoadRestrictionsNone":
		v.LoadRestrictionsNone = true
	default:
		return v, fmt.Errorf("--load-restrictor is LoadRestrictionsRootOnly or LoadRestrictionsNone, not %q", restrictor)
	}
	for _, names := range cmd.StringSlice("values") {
		v.ValuesFiles = append(v.ValuesFiles, strings.Split(names, ",")...)
	}
	for flag, into := range v.variables() {
		if into.Values, err = program.Variables(cmd, flag); err != nil {
			return v, err
		} else if slices.ContainsFunc(cmd.StringSlice(flag+"-file"), func(setting string) bool { return !strings.Contains(setting, "=") }) {
			return v, fmt.Errorf("--%s-file takes NAME=FILE", flag)
		}
		into.Files, _ = program.Variables(cmd, flag+"-file") // each has a value
	}
	return v, nil
}

// fileSetting is one KEY=FILE of --set-file, in which a backslash escapes.
var fileSetting = regexp.MustCompile(`((?:\\.|[^\\=])*=)((?:\\.|[^\\,])*)`)

func mapped(names []string, rename func(string) string) (renamed []string) {
	for _, name := range names {
		renamed = append(renamed, rename(name))
	}
	return renamed
}

func mapSetFile(settings []string, rename func(string) string) []string {
	return mapped(settings, func(several string) string {
		return fileSetting.ReplaceAllStringFunc(several, func(setting string) string {
			parts := fileSetting.FindStringSubmatch(setting)
			return parts[1] + strings.NewReplacer(`\`, `\\`, ",", `\,`).Replace(rename(strings.NewReplacer(`\\`, `\`, `\,`, ",").Replace(parts[2])))
		})
	})
}

// MapPaths returns the values with other names for all files and folders.
func (v Values) MapPaths(rename func(string) string) Values {
	v.Paths, v.PathVariable, v.ValuesFiles, v.SetFile = mapped(v.Paths, rename), mapped(v.PathVariable, rename), mapped(v.ValuesFiles, rename), mapSetFile(v.SetFile, rename)
	for _, variables := range v.variables() {
		variables.Files = maps.Clone(variables.Files)
		for name, file := range variables.Files {
			variables.Files[name] = rename(file)
		}
	}
	return v
}

// Over returns earlier values, with these added as if their flags came later.
func (v Values) Over(earlier Values) Values {
	v.Paths, v.PathVariable = slices.Concat(v.Paths, earlier.Paths), earlier.PathVariable
	v.MaxStack, v.Environment, v.ReleaseName = cmp.Or(v.MaxStack, earlier.MaxStack), cmp.Or(v.Environment, earlier.Environment), cmp.Or(v.ReleaseName, earlier.ReleaseName)
	v.LoadRestrictionsNone = v.LoadRestrictionsNone || earlier.LoadRestrictionsNone
	v.ValuesFiles, v.Set, v.SetString = slices.Concat(earlier.ValuesFiles, v.ValuesFiles), slices.Concat(earlier.Set, v.Set), slices.Concat(earlier.SetString, v.SetString)
	v.SetFile, v.SetJSON, v.SetLiteral = slices.Concat(earlier.SetFile, v.SetFile), slices.Concat(earlier.SetJSON, v.SetJSON), slices.Concat(earlier.SetLiteral, v.SetLiteral)
	// A name is given once among the external variables, and once among the top-level arguments.
	rivals := map[string][]Variables{"ext": {v.ExtStr, v.ExtCode}, "tla": {v.TLAStr, v.TLACode}}
	for flag, into := range v.variables() {
		family, _, _ := strings.Cut(flag, "-")
		merge := func(before, after map[string]string) map[string]string {
			merged := map[string]string{}
			maps.Copy(merged, before)
			maps.DeleteFunc(merged, func(name, _ string) bool {
				return slices.ContainsFunc(rivals[family], func(given Variables) bool {
					_, isValue := given.Values[name]
					return isValue || given.Files[name] != ""
				})
			})
			maps.Copy(merged, after)
			return merged
		}
		before := earlier.variables()[flag]
		*into = Variables{merge(before.Values, into.Values), merge(before.Files, into.Files)}
	}
	return v
}

// Masked returns a copy with *** in place of the values that may be secret.
func (v Values) Masked() Values {
	hide := func(string) string { return "***" }
	v.Set, v.SetString, v.SetJSON, v.SetLiteral = mapped(v.Set, hide), mapped(v.SetString, hide), mapped(v.SetJSON, hide), mapped(v.SetLiteral, hide)
	for _, variables := range v.variables() {
		variables.Values = maps.Clone(variables.Values)
		for name := range variables.Values {
			variables.Values[name] = "***"
		}
	}
	return v
}
