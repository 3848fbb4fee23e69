package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/host/internal/command/author"
	"github.com/bulkhead/bulkhead/host/internal/render/builtin"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/text"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name: "inspect", Usage: "show what a plugin is and asks for, without running it", ArgsUsage: "PLUGIN",
		Description: "PLUGIN is a .wasm file, a pinned oci:// reference, or the name of a built-in or of a plugin\nin ./plugins.toml.\n\n" +
			"  bulkhead plugin inspect team-label.wasm",
		Flags:  []cli.Flag{rootFlag(), program.FormatFlag()},
		Action: inspectPlugin,
	}
}

func inspectPlugin(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 1, 1); err != nil {
		return err
	}
	found, err := author.Inspect(ctx, cmd.Args().First(), cmd.String("root"), func(message string) { program.Tell(cmd, message) })
	if err != nil {
		return err
	}
	var printed bytes.Buffer
	if cmd.String("output") == "json" {
		err = program.PrintJSON(&printed, found)
	} else {
		err = describePlugin(&printed, found)
	}
	if err == nil {
		_, err = fmt.Fprint(cmd.Root().Writer, text.Printable(printed.String()))
	}
	return err
}

func describePlugin(out *bytes.Buffer, i author.Inspection) error {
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
	add("lookup", d.Grants.Lookup)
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
		Name: "list", Usage: "list the built-in plugins, and those of a plugins.toml", ArgsUsage: "[TARGET]",
		Description: "  bulkhead plugin list",
		Flags:       []cli.Flag{rootFlag()},
		Action:      listPlugins,
	}
}

func listPlugins(_ context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 1); err != nil {
		return err
	}
	catalog, done, err := author.OpenCatalog(cmp.Or(cmd.Args().First(), "."), cmd.String("root"))
	if err != nil {
		return err
	}
	defer done()
	table := tabwriter.NewWriter(cmd.Root().Writer, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tROLE\tSOURCE\tDIGEST")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(builtin.Names), maps.Keys(catalog.Entries))))) {
		role, state := "-", "not ready"
		if p, err := catalog.Find(name); err != nil {
			program.Tell(cmd, "plugin "+name+": "+problem.Format(err))
		} else {
			role, state = cmp.Or(string(p.Descriptor.Role), role), fmt.Sprintf("sha256:%.12s", p.Module.Digest)
		}
		fmt.Fprintln(table, text.Printable(strings.Join([]string{name, role, cmp.Or(catalog.Entries[name].Source, "built in"), state}, "\t")))
	}
	return table.Flush()
}
