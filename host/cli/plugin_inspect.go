package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/builtin"
	"github.com/bulkhead/bulkhead/host/internal/plugin"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/text"
	"github.com/bulkhead/bulkhead/internal/wasmfile"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name: "inspect", Usage: "show what a plugin is and asks for, without running it", ArgsUsage: "PLUGIN",
		Description: "PLUGIN is a .wasm file, a pinned oci:// reference, or the name of a built-in or of a plugin\nin ./plugins.toml.\n\n" +
			"Example:\n  bulkhead plugin inspect team-label.wasm",
		Flags:  []cli.Flag{rootFlag(), program.FormatFlag()},
		Action: inspectPlugin,
	}
}

// inspection is the form of `plugin inspect -o json`.
type inspection struct {
	Digest     string              `json:"digest"`
	Size       int                 `json:"size"`
	Descriptor abi.Descriptor      `json:"descriptor,omitzero"`
	Imports    map[string][]string `json:"imports"`
}

// catalogAt is like openCatalog, but a folder with no manifest has the built-ins.
func catalogAt(name, root string) (_ plugin.Catalog, done func(), err error) {
	catalog, err := openCatalog(name, root)
	if errors.Is(err, errNoManifest) {
		return plugin.Catalog{}, func() {}, nil
	}
	return catalog, func() { catalog.Project.Close() }, err
}

func inspectPlugin(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 1, 1); err != nil {
		return err
	}
	found, err := inspect(ctx, cmd)
	if err != nil {
		return err
	}
	var printed bytes.Buffer
	if cmd.String("output") == "json" {
		err = program.PrintJSON(&printed, found)
	} else {
		err = found.describe(&printed)
	}
	if err == nil {
		_, err = fmt.Fprint(cmd.Root().Writer, text.Printable(printed.String()))
	}
	return err
}

func inspect(ctx context.Context, cmd *cli.Command) (inspection, error) {
	typed := cmd.Args().First()
	var catalog plugin.Catalog
	if plugin.IsName(typed) {
		opened, done, err := catalogAt(".", cmd.String("root"))
		if err != nil {
			return inspection{}, err
		}
		defer done()
		catalog = opened
	}
	p, err := catalog.Named(typed)
	if err != nil {
		return inspection{}, err
	}
	module, err := p.Module.Bytes(ctx, func(text string) { program.Tell(cmd, text) })
	if err != nil {
		return inspection{}, err
	}
	file, err := wasmfile.Parse(module)
	if err != nil {
		return inspection{}, err
	}
	imports, err := file.Imports()
	found := inspection{Digest: string(store.DigestOf(module)), Size: len(module), Descriptor: p.Descriptor, Imports: map[string][]string{}}
	for _, imported := range imports {
		found.Imports[imported.Module] = append(found.Imports[imported.Module], imported.Name)
	}
	for from, names := range found.Imports {
		found.Imports[from] = slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return found, err
}

func (i inspection) describe(out *bytes.Buffer) error {
	// A module's own words must not pass for further lines of ours.
	line := func(label, value string) { fmt.Fprintf(out, "%-9s %s\n", label, strings.ReplaceAll(value, "\n", `\n`)) }
	d := i.Descriptor
	if d.Name == "" && d.ABI == 0 {
		line("name", "none: the module has no descriptor")
	} else {
		line("name", d.Name)
		line("version", cmp.Or(d.Version, "none"))
		line("abi", fmt.Sprint(d.ABI))
		line("role", cmp.Or(string(d.Role), "none: a step must state one"))
	}
	line("digest", i.Digest)
	line("size", size.Bytes(i.Size).String())

	var grants []string
	add := func(grant string, values []string) {
		for _, value := range values {
			grants = append(grants, grant+" "+value)
		}
	}
	add("read", d.Grants.Read)
	add("fetch", d.Grants.Fetch)
	add("call", d.Grants.Call)
	add("facts", d.Grants.Facts)
	if d.Grants.Random {
		grants = append(grants, "random")
	}
	line("grants", "asks for "+cmp.Or(strings.Join(grants, ", "), "nothing"))
	for _, from := range slices.Sorted(maps.Keys(i.Imports)) {
		line("imports", from+": "+strings.Join(i.Imports[from], ", "))
	}
	if d.ConfigSchema == nil {
		return nil
	}
	out.WriteString("config    ")
	defer out.WriteString("\n")
	return json.Indent(out, d.ConfigSchema, strings.Repeat(" ", 10), "  ")
}

func listCommand() *cli.Command {
	return &cli.Command{
		Name: "list", Usage: "list the built-in plugins, and those of a manifest", ArgsUsage: "[TARGET]",
		Description: "Example:\n  bulkhead plugin list",
		Flags:       []cli.Flag{rootFlag()},
		Action:      listPlugins,
	}
}

func listPlugins(_ context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 1); err != nil {
		return err
	}
	catalog, done, err := catalogAt(cmp.Or(cmd.Args().First(), "."), cmd.String("root"))
	if err != nil {
		return err
	}
	defer done()
	table := tabwriter.NewWriter(cmd.Root().Writer, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tSOURCE\tDIGEST")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(builtin.Names), maps.Keys(catalog.Entries))))) {
		role, state := "-", "not ready"
		if p, err := catalog.Find(name); err != nil {
			program.Tell(cmd, fmt.Sprintf("plugin %s: %v", name, err))
		} else {
			role, state = cmp.Or(string(p.Descriptor.Role), role), fmt.Sprintf("sha256:%.12s", p.Module.Digest)
		}
		fmt.Fprintln(table, text.Printable(strings.Join([]string{name, role, cmp.Or(catalog.Entries[name].Source, "built in"), state}, "\t")))
	}
	return table.Flush()
}
