package controller

import (
	"maps"
	"reflect"
	"strings"
	"testing"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/host/internal/konfiguration"
)

// The server drops a field that the CRD lacks, and the controller ignores one that the types lack.
func TestTheCRDHasTheFieldsOfTheTypes(t *testing.T) {
	var crd apiextensions.CustomResourceDefinition
	if err := yaml.UnmarshalStrict([]byte(CRD), &crd); err != nil {
		t.Fatal(err)
	}
	var compare func(path string, schema apiextensions.JSONSchemaProps, of reflect.Type)
	compare = func(path string, schema apiextensions.JSONSchemaProps, of reflect.Type) {
		if schema.Items != nil {
			schema, of = *schema.Items.Schema, of.Elem()
		} else if of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		if of.Kind() != reflect.Struct || of == reflect.TypeFor[metav1.Time]() {
			return
		}
		left := maps.Clone(schema.Properties)
		for field := range of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property, found := left[name]; found {
				delete(left, name)
				compare(path+"."+name, property, field.Type)
			} else if path != "spec.dependsOn" { // which names no kind
				t.Errorf("the CRD lacks %s.%s", path, name)
			}
		}
		for name := range left {
			t.Errorf("the types lack %s.%s", path, name)
		}
	}
	top := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	compare("spec", top["spec"], reflect.TypeFor[konfiguration.Spec]())
	compare("status", top["status"], reflect.TypeFor[konfiguration.Status]())
}
