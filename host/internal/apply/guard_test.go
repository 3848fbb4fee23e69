package apply

import "testing"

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
	dev := newFixture(t).with(func(o *Options) { o.Target = "overlays/dev" })
	prod := dev.with(func(o *Options) { o.Target = "overlays/prod" })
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
	moved := f.with(func(o *Options) { o.Target = "elsewhere" })
	moved.apply(configMap("a"), configMap("b"))
	moved.apply(configMap("a"))
	f.wantGone("ConfigMap/b")
}
