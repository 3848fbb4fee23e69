package konfiguration

import (
	"fmt"
	"os"
	"slices"

	strict "sigs.k8s.io/json"

	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/resource"
)

// ReadFile returns the one Konfiguration among a file's objects.
func ReadFile(name string) (*Konfiguration, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := files.ReadAll(file, 0, files.MaxFile)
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
