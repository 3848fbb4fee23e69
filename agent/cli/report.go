package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/check"
	"github.com/bulkhead/bulkhead/agent/internal/install"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/program"
	"github.com/bulkhead/bulkhead/internal/terminal"
	"github.com/bulkhead/bulkhead/internal/text"
)

func showChecks(cmd *cli.Command, results []check.Result) error {
	var failed []string
	for _, r := range results {
		switch {
		case r.Skipped:
			say(cmd, "skipped  %s", r.Name)
		case r.Problem == "":
			say(cmd, "ok       %s", r.Name)
		default:
			say(cmd, "FAILED   %s: %s", r.Name, r.Problem)
			say(cmd, "         fix: %s", r.Fix)
			failed = append(failed, r.Name)
		}
	}
	if failed == nil {
		return nil
	}
	return problem.New("this machine is not ready").Hint("to go on regardless, pass --skip %s", strings.Join(failed, ","))
}

func describe(c node.Change) string { return fmt.Sprintf("%-8s %s", c.Action, text.OneLine(c.Thing)) }

func showChanges(cmd *cli.Command, indent string, changes []node.Change) {
	style := terminal.StyleFor(cmd.Root().Writer)
	for _, c := range changes {
		line := c.Thing
		if c.Step != "" {
			line += "  [" + c.Step + "]"
		}
		if c.Root {
			line += "  (runs as root)"
		}
		if c.RestartsPods {
			line += "  (needs a drain)"
		}
		fmt.Fprint(cmd.Root().Writer, indent, style.Verb(c.Action, 8), " ", text.OneLine(line), "\n")
		for line := range strings.Lines(style.Diff(text.Printable(c.Diff))) {
			fmt.Fprint(cmd.Root().Writer, indent, "    ", line)
		}
	}
}

func count(changes []node.Change) string {
	if len(changes) == 1 {
		return "1 change"
	}
	return fmt.Sprint(len(changes), " changes")
}

func showPlan(cmd *cli.Command, r node.Result) error {
	if cmd.String("output") == "json" {
		r.Changes = append([]node.Change{}, r.Changes...)
		return program.PrintJSON(cmd.Root().Writer, r)
	}
	showChanges(cmd, "", r.Changes)
	say(cmd, "%s: %s to make", cmp.Or(r.MachineName, "this machine"), count(r.Changes))
	return nil
}

func summary(r node.Result) string {
	switch {
	case r.Health != "":
		return fmt.Sprintf("generation %d, after %s. %s", r.Generation, count(r.Changes), r.Health)
	case len(r.Changes) == 0:
		return "nothing to change"
	}
	return count(r.Changes) + " made"
}

// finish sums up a run whose changes were shown as they were made.
func finish(cmd *cli.Command, r node.Result, err error) error {
	switch name := cmp.Or(r.MachineName, "this machine"); {
	case err != nil:
		return err
	case cmd.String("output") == "json":
		r.Changes = append([]node.Change{}, r.Changes...)
		return program.PrintJSON(cmd.Root().Writer, r)
	case cmd.Name == "reset" && len(r.Changes) > 0:
		say(cmd, "%s: reset, with %s", name, count(r.Changes))
	default:
		say(cmd, "%s: %s", name, summary(r))
	}
	for _, thing := range r.Remains {
		say(cmd, "remains: %s", thing)
	}
	return nil
}

func showStatus(ctx context.Context, cmd *cli.Command) error {
	if err := program.WantArguments(cmd, 0, 0); err != nil {
		return err
	}
	s, err := install.ReadStatus(ctx)
	if err != nil {
		return err
	}
	if cmd.String("output") == "json" {
		s.Drift = append([]node.Change{}, s.Drift...)
		err = program.PrintJSON(cmd.Root().Writer, s)
	} else {
		say(cmd, "machine     %s", s.MachineName)
		say(cmd, "node        %s", s.NodeName)
		say(cmd, "kubelet     %s", s.Version)
		say(cmd, "runtime     %s", strings.TrimSpace(s.Runtime+" "+s.Slot))
		say(cmd, "generation  %d", s.Generation)
		if s.Previous != 0 {
			say(cmd, "previous    %d", s.Previous)
		}
		if s.Unfinished {
			say(cmd, "unfinished  a run was cut off; `node apply` finishes it, and `node rollback` undoes it")
		}
		say(cmd, "health      %s", s.Health)
		for _, c := range s.Certificates {
			say(cmd, "expires     %s  %s", c.Expires.UTC().Format(time.DateOnly), c.Name)
		}
		say(cmd, "drift       %s", count(s.Drift))
		showChanges(cmd, "", s.Drift)
	}
	if err == nil && (!s.Healthy || s.Unfinished || len(s.Drift) > 0) {
		return cli.Exit("", 1)
	}
	return err
}
