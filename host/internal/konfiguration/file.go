package konfiguration

import (
	"fmt"
	"slices"

	strict "sigs.k8s.io/json"

	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/resource"
	"github.com/bulkhead/bulkhead/internal/size"
)

// ReadFile returns the one Konfiguration among a file's objects.
func ReadFile(name string) (*Konfiguration, error) {
	data, err := size.ReadFile(name, files.MaxFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	objects, err := resource.Read(name, data)
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o resource.Object) bool { return o.Kind != Kind.Kind || o.ID().Group != Kind.Group })
	if len(objects) != 1 {
		return nil, fmt.Errorf("%s has %d Konfigurations, and must have one", name, len(objects))
	}
	k := new(Konfiguration)
	unknown, err := strict.UnmarshalStrict(objects[0].JSON, k)
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
	} else if err == nil {
		err = k.Spec.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return k, nil
}
