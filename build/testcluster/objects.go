package testcluster

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Judge is a server that a test asks for its opinion of objects.
type Judge struct {
	t        *testing.T
	client   client.Client
	warnings []string
}

// NewJudge starts a cluster that lasts as long as the test.
func NewJudge(t *testing.T) *Judge {
	cluster, err := Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	j := &Judge{t: t}
	cluster.Config.WarningHandlerWithContext = j
	if j.client, err = client.New(cluster.Config, client.Options{FieldValidation: "Strict"}); err != nil {
		t.Fatal(err)
	}
	return j
}

// HandleWarningHeaderWithContext collects the server's warnings.
func (j *Judge) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	j.warnings = append(j.warnings, text)
}

// Create creates objects in turn, and waits for a kind that is not served yet.
func (j *Judge) Create(objects ...*unstructured.Unstructured) {
	for _, o := range objects {
		err := j.client.Create(j.t.Context(), o.DeepCopy())
		for start := time.Now(); meta.IsNoMatchError(err) && time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
			err = j.client.Create(j.t.Context(), o.DeepCopy())
		}
		if err != nil {
			j.t.Fatal(err)
		}
	}
}

// Try creates an object in a dry run, and returns what the server would store.
func (j *Judge) Try(o *unstructured.Unstructured) (stored *unstructured.Unstructured, warnings []string, err error) {
	j.warnings, stored = nil, o.DeepCopy()
	err = j.client.Create(j.t.Context(), stored, client.DryRunAll)
	return stored, j.warnings, err
}

// ReadObjects reads a YAML file.
func ReadObjects(t *testing.T, name string) (objects []*unstructured.Unstructured) {
	file, err := os.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		o := &unstructured.Unstructured{}
		if err := decoder.Decode(o); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, o)
	}
}
