package cluster

import (
	"testing"

	"github.com/bulkhead/bulkhead/host/internal/cluster/inventory"
	"github.com/bulkhead/bulkhead/host/internal/object/provenance"
)

func TestEmptyOrMostlyEmptyRenderDeletesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMaps(20)...)
	watched, proxy := f.through(nil)
	watched.refuse("would delete all 20 objects")
	watched.refuse("would delete all 20 objects", configMap("x", annotated(keyLocalConfig, "true")))
	watched.refuse("would delete 18 of the 20 objects", configMaps(2)...)
	watched.allowing(17).refuse("--allow-deletes allows 17", configMaps(2)...)
	watched.allowing(0).refuse("--allow-deletes allows 0", configMaps(19)...)
	f.wantNoWrites(proxy)

	f.allowing(18).apply(configMaps(2)...)
	f.wantRecorded("ConfigMap/c0", "ConfigMap/c1")
}

func TestGuardNeedsBothOverHalfAndOverTen(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		from, to int
		refused  bool
	}{{11, 1, false}, {12, 1, true}, {22, 11, false}, {21, 10, true}} {
		f := newFixture(t)
		f.apply(configMaps(test.from)...)
		if _, err := f.try(configMaps(test.to)...); (err != nil) != test.refused {
			t.Errorf("from %d objects to %d: %v", test.from, test.to, err)
		}
	}
}

func TestNewObjectsDoNotDiluteTheGuard(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMaps(12)...)
	f.refuse("12 of the 12 objects", configMaps(40)[12:]...)
}

func TestEmptyRenderDoesNotStartASet(t *testing.T) {
	t.Parallel()
	f := homeless(t)
	f.refuse("the render is empty")
	f.wantGone("Namespace/$NS")
}

func TestTwoTargetsUnderOneNameDoNotPruneEachOther(t *testing.T) {
	t.Parallel()
	dev := newFixture(t).with(func(o *Options) { o.Provenance.Target = "overlays/dev" })
	prod := dev.with(func(o *Options) { o.Provenance.Target = "overlays/prod" })
	dev.apply(configMap("dev"))
	prod.refuse(`another target, "overlays/dev"`, configMap("prod"))

	// Neither inherits the right to prune from a run that did not prune.
	prod.with(func(o *Options) { o.NoPrune = true }).apply(configMap("prod"))
	prod.refuse("another target", configMap("prod"))
	dev.refuse("another target", configMap("dev"))
	dev.wantPresent("ConfigMap/dev", "ConfigMap/prod")

	prod.allowing(1).apply(configMap("prod"), configMap("extra"))
	prod.apply(configMap("prod"))
	dev.wantRecorded("ConfigMap/prod")
}

func TestMovedTargetNeedsNoPermissionUnlessItPrunes(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.apply(configMap("a"), configMap("b"))
	moved := f.with(func(o *Options) { o.Provenance.Target = "elsewhere" })
	moved.apply(configMap("a"), configMap("b"))
	moved.apply(configMap("a"))
	f.wantGone("ConfigMap/b")
}

func (f fixture) from(source provenance.Record) fixture {
	source.Target = f.opts.Provenance.Target
	f.opts.Provenance = source
	return f
}

// asFormat1 rewrites the parent as the first format had it.
func (f fixture) asFormat1() {
	f.t.Helper()
	parent, err := inventory.Load(f.ctx, admin, f.set)
	f.must(err)
	inv := parent.Inventory
	inv.Sources, inv.Release, inv.History = inventory.Sources{}, inventory.Release{}, inventory.History{}
	for id, entry := range inv.Entries {
		entry.Secret = ""
		inv.Entries[id] = entry
	}
	f.must(parent.Save(f.ctx, admin, inv))
	f.patch(parentName, `{"stringData":{"format":"1"}}`)
}

func TestAnotherProjectCannotReplaceASet(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	shop, moved, blog := f.from(provenance.Record{Origin: "shop"}), f.from(provenance.Record{Origin: "moved"}), f.from(provenance.Record{Origin: "blog"})
	shop.apply(namespace("$NS"), configMap("a"))
	shop.apply(namespace("$NS"), configMap("b"), configMap("c")) // its own origin may rename all
	moved.apply(namespace("$NS"), configMap("b"))
	blog.wantGuarded("came from the origin moved, and blog", namespace("$NS"), configMap("post"))

	// Nor in two steps.
	blog.with(func(o *Options) { o.NoPrune = true }).apply(configMap("post"))
	blog.wantGuarded("came from the origin moved", configMap("post"))
	blog.allowing(1).apply(configMap("post"))
	blog.apply(configMap("renamed"))

	f.asFormat1()
	shop.wantGuarded("(not recorded)", configMap("a"))
	blog.apply(configMap("renamed"), configMap("more"))
	f.asFormat1()
	blog.apply(configMap("more"))
	f.wantField(parentName, "Mg==", "data", "format")
}

func TestAClusterNameThatNothingKnowsCannotPrune(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	as := func(name string, known ...string) fixture {
		return f.from(provenance.Record{Cluster: provenance.Cluster{Name: name, Known: known}})
	}
	as("prod").apply(configMaps(5)...)
	as("prod").apply(configMaps(4)...)
	as("pord").wantGuarded("applied for the cluster prod, no Cluster is named pord", configMaps(3)...)
	as("pord").with(func(o *Options) { o.NoPrune = true }).apply(configMaps(3)...)
	as("pord").wantGuarded("no Cluster is named pord", configMaps(3)...)
	as("prod-eu", "prod-eu").apply(configMaps(3)...)

	f.asFormat1()
	as("prod-ue", "prod-eu").wantGuarded("no Cluster is named prod-ue", configMaps(2)...)
	as("any").apply(configMaps(2)...)
}

func TestAGapInTheSourceCannotPrune(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	empty := func(path string) fixture {
		return f.from(provenance.Record{Gaps: []provenance.Gap{{Path: path, Reason: "is empty"}}})
	}
	f.from(provenance.Record{Files: []string{"values.yaml"}}).apply(configMaps(3)...)
	empty("app.yaml").wantGuarded("app.yaml is empty, and without it this would delete 1 object", configMaps(2)...)
	empty("values.yaml").wantGuarded("values.yaml is empty", configMaps(2)...)
	empty("values.yaml").with(func(o *Options) { o.NoPrune = true }).apply(configMaps(2)...)
	empty("values.yaml").wantGuarded("values.yaml is empty", configMaps(2)...)
	empty("unrelated.yaml").apply(configMaps(2)...)
	empty("values.yaml").apply(configMaps(1)...) // the last apply did without it too
}
