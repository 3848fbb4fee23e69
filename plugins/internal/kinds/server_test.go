package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/build/testcluster"
)

func TestAgainstAServer(t *testing.T) {
	judge, catalog := testcluster.NewJudge(t), newCatalog(t)
	setup := testcluster.ReadObjects(t, "testdata/setup.yaml")
	judge.Create(setup...)
	catalog.Define(setup[0])
	objects := testcluster.ReadObjects(t, "testdata/objects.yaml")

	t.Run("Complete fills in what it does", func(t *testing.T) {
		for _, o := range objects {
			stored, _, err := judge.Try(o)
			if err != nil {
				t.Fatal(err)
			}
			ours := o.DeepCopy()
			if err := catalog.Lookup(o.GroupVersionKind()).Complete(ours.Object); err != nil {
				t.Fatal(err)
			}
			if diff := udiff.Unified("the server's", "ours", portable(t, stored), portable(t, ours)); diff != "" {
				t.Errorf("%s:\n%s", o.GetKind(), diff)
			}
		}
	})

	t.Run("Check agrees on every damaged copy", func(t *testing.T) {
		copies, refused := 0, 0
		for _, o := range objects {
			damage(o.Object, "", func(how string, decides bool) {
				if strings.HasPrefix(how, ".apiVersion") || strings.HasPrefix(how, ".kind") || how == ".metadata is gone" || strings.HasPrefix(how, ".metadata.name") {
					return // these say where to send it
				}
				_, _, refusal := judge.Try(o)
				problems, err := catalog.Lookup(o.GroupVersionKind()).Check(o.DeepCopy().Object)
				// A server has rules beyond the types, but none for a custom resource.
				if copies++; err != nil || len(problems) > 0 && refusal == nil || len(problems) == 0 && refusal != nil && (decides || o.GetKind() == "Gateway") {
					t.Errorf("%s, where %s:\nwe say %v %v\nthe server says %v", o.GetKind(), how, problems, err, refusal)
				}
				if len(problems) > 0 {
					refused++
				}
			})
		}
		if t.Logf("%d copies, %d refused", copies, refused); refused == 0 || refused == copies {
			t.Error("the copies do not vary")
		}
	})
}

// portable prints an object without what a cluster allocates, or its admission
// plugins add.
func portable(t *testing.T, o *unstructured.Unstructured) string {
	for _, path := range strings.Fields(`status metadata.uid metadata.creationTimestamp metadata.managedFields metadata.generation metadata.finalizers
		spec.clusterIP spec.clusterIPs spec.ipFamilies spec.ipFamilyPolicy spec.tolerations spec.priority spec.preemptionPolicy`) {
		unstructured.RemoveNestedField(o.Object, strings.Split(path, ".")...)
	}
	if o.GetKind() == "DaemonSet" {
		o.SetAnnotations(nil) // the template's generation
	}
	printed, err := yaml.Marshal(o.Object)
	if err != nil {
		t.Fatal(err)
	}
	return string(printed)
}

// damage changes each field in turn, calls try, and undoes it. decides says that
// the types alone settle whether the result is valid.
func damage(value any, at string, try func(how string, decides bool)) {
	list, _ := value.([]any)
	for i, element := range list {
		damage(element, fmt.Sprintf("%s[%d]", at, i), try)
	}
	members, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member, here := members[name], at+"."+name
		delete(members, name)
		try(here+" is gone", false)
		members[name+"x"] = member
		try(here+" is misspelt", false)
		members[name] = member
		try(here+" has a misspelt twin", !slices.Contains([]string{"matchLabels", "limits", "requests", "capacity"}, at[strings.LastIndex(at, ".")+1:]))
		delete(members, name+"x")
		members[name] = []any{true}
		try(here+" is a list", true)
		for _, other := range []any{"Other!", int64(1)} {
			members[name] = other
			try(fmt.Sprintf("%s is %#v", here, other), false)
		}
		members[name] = member
		damage(member, here, try)
	}
}
