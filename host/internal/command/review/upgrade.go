package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render"
)

// A review renders each side as a first install. But most changes are applied as an upgrade, in which a
// chart may give other objects.

func (c *comparison) renderUpgrade(ctx context.Context, p *Pipeline) {
	if !p.before.result.TellsUpgrade && !p.after.result.TellsUpgrade || cmp.Or(p.before.err, p.after.err) != nil {
		return
	}
	before, after := c.change.Before, c.change.After
	before.Facts.Upgrade, after.Facts.Upgrade, after.Purpose = true, true, render.Compare
	upgrade := &Pipeline{before: p.before, after: c.render(ctx, after, p.Name)}
	if c.change.AddsManifest() {
		upgrade.before = c.render(ctx, before, "")
		upgrade.before.Namespace = p.after.Namespace
		upgrade.before.objects = slices.DeleteFunc(upgrade.before.objects, func(obj object.Object) bool { return !upgrade.after.has(obj.ID()) })
	} else if p.before.result.TellsUpgrade {
		upgrade.before = c.render(ctx, before, p.Name)
	}
	// Many charts refuse an upgrade in which they cannot look up their password. That is no finding of a validator.
	if cmp.Or(upgrade.before.err, upgrade.after.err) == nil {
		after.Purpose = c.change.After.Purpose
		upgrade.after, p.upgrade = c.render(ctx, after, p.Name), upgrade
	} else if edited, err := c.files(); err != nil || slices.ContainsFunc(edited, func(name string) bool { return slices.Contains(p.after.result.Files, name) }) {
		p.Note = "an upgrade renders only with a cluster, so only a first install is compared"
	}
}

func (s side) has(id object.ID) bool {
	return slices.ContainsFunc(s.objects, func(obj object.Object) bool { return obj.ID() == id })
}

// addUpgrade adds the changes that only an upgrade shows.
func (c *comparison) addUpgrade(p *Pipeline) error {
	if p.upgrade == nil {
		return nil
	} else if err := p.upgrade.after.err; err != nil {
		return fmt.Errorf("in an upgrade: %w", err)
	} else if err := (differ{&c.masker, c.only, [2]string{"base, as an upgrade,", "changed, as an upgrade,"}}).compareObjects(p.upgrade); err != nil {
		return err
	}
	shown := slices.Clone(p.Changes)
	for _, change := range p.upgrade.Changes {
		at := slices.IndexFunc(shown, func(other Change) bool { return other.id == change.id })
		if at >= 0 && shown[at].Action == change.Action && shown[at].edit == change.edit {
			continue
		} else if at < 0 && p.after.has(change.id) {
			p.Unchanged--
		}
		p.Changes = append(p.Changes, change)
	}
	return nil
}
