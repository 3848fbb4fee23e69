package cluster

import (
	"net/http"
	"testing"
)

func TestAnotherSetsObjectIsRefusedByName(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.named("first").apply(configMap("shared", detached))
	same := f.untouched("ConfigMap/shared")
	second, proxy := f.named("second").through(nil)
	second.refuse("belongs to set $NS/first", configMapOf("shared", "k: other"), configMap("innocent"))
	f.wantNoWrites(proxy)
	same()
}

func TestObjectThatChangesHandsAfterThePlanIsNotOverwritten(t *testing.T) {
	t.Parallel()
	for name, exists := range map[string]bool{"created": false, "adopted": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			if exists {
				f.apply(configMap("shared"))
			}
			racing, _ := f.through(before(http.MethodPatch, "/configmaps/shared", func() {
				f.named("rival").adopting().apply(configMapOf("shared", "k: theirs"))
			}))
			racing.refuse("belongs to set $NS/rival", configMapOf("shared", "k: ours"))
			f.wantField("ConfigMap/shared", "theirs", "data", "k")
		})
	}
}

func TestObjectMovesBetweenSetsWithItsUID(t *testing.T) {
	t.Parallel()
	t.Run("the new set runs first", func(t *testing.T) {
		from := newFixture(t)
		from.apply(configMap("a"), configMapOf("moved", "k: v, old: x"))
		same := from.sameUID("ConfigMap/moved")
		from.named("to").adopting().apply(configMap("moved"))
		from.wantText(from.change(from.apply(configMap("a")), "ConfigMap/moved", Keep).Note, "belongs to set $NS/to")
		from.wantField("ConfigMap/moved", "map[k:v]", "data")
		same()
	})
	t.Run("the old set runs first, and lets it go", func(t *testing.T) {
		from := newFixture(t)
		from.apply(configMap("a"), configMap("moved"))
		same := from.sameUID("ConfigMap/moved")
		from.apply(configMap("a"), configMap("moved", annotated(keyManaged, "disabled")))
		from.named("to").apply(configMap("moved"))
		from.apply(configMap("a"))
		same()
	})
}

func TestMembersCarryTheirMarksAndTheParentFollowsApplySet(t *testing.T) {
	t.Parallel()
	f := newFixture(t).with(func(o *Options) { o.Provenance.Revision = "abc123" })
	source := []string{namespace("$NS-b"), deployment("web", "", "", inB), configMap("a")}
	f.apply(source...)
	f.wantField("Deployment/$NS-b/web", "map["+labelPartOf+":"+f.set.ID()+"]", "metadata", "labels")
	f.wantField("Deployment/$NS-b/web",
		"map[bulkhead.dev/resource-id:apps_deployment_$NS-b_web bulkhead.dev/source-path:app.yaml config.k8s.io/owning-inventory:$NS_app]", "metadata", "annotations")
	const parent = "Secret/bulkhead-set-app"
	f.wantField(parent, "bulkhead.dev/set", "type")
	f.wantField(parent, "ConfigMap,Deployment.apps,Namespace", "metadata", "annotations", "applyset.kubernetes.io/contains-group-kinds")
	f.wantField(parent, "$NS-b", "metadata", "annotations", "applyset.kubernetes.io/additional-namespaces")
	f.wantGone("Lease/bulkhead-set-app")

	// kubectl computes the same id for a parent of that name.
	other := newFixture(t)
	other.kubectl(configMap("a"), "apply", "--prune", "--applyset", other.set.ParentName(), "-f", "-")
	other.wantField(parent, other.set.ID(), "metadata", "labels", "applyset.kubernetes.io/id")

	same := f.untouched("ConfigMap/a")
	f.with(func(o *Options) { o.Provenance.Revision = "def456" }).apply(source...)
	f.wantField(parent, "def456", "metadata", "annotations", "bulkhead.dev/revision")
	same()
}
