package main

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

const managedKey = "configmanagement.gke.io/managed"

// sourceKeys are all the annotations with Config Sync's prefixes that a source may have. It may have no such label.
var sourceKeys = append([]string{managedKey, "configsync.gke.io/deletion-propagation-policy"}, selectorKeys...)

// checkKeys refuses the keys that Config Sync would. A selector that is not read sends an object to every cluster.
func (f *fleet) checkKeys(objects []abi.Object) {
	for _, o := range objects {
		annotations := o.Annotations()
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			if isReserved(key) && !slices.Contains(sourceKeys, key) {
				f.Errorf(o, annotationField(key), "KNV1010: Config Sync has no such annotation for a source; %s", correction(key))
			}
		}
		for _, key := range slices.Sorted(maps.Keys(o.Labels())) {
			if isReserved(key) {
				f.Errorf(o, "metadata.labels["+key+"]", "KNV1011: Config Sync has no such label for a source; %s", correction(key))
			}
		}
		if value, found := annotations[managedKey]; found && value != "disabled" {
			f.Errorf(o, annotationField(managedKey), `KNV1005: the only value is "disabled"; remove it to have the object managed`)
		}
	}
}

// isReserved also holds for a selector under any other gke.io prefix.
func isReserved(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return prefix == "configsync.gke.io" || prefix == "configmanagement.gke.io" || strings.HasSuffix(prefix, "gke.io") && slices.Contains(selectorKeys, intended(key))
}

// intended returns the source key that has this one's name, or "".
func intended(key string) string {
	for _, known := range sourceKeys {
		if strings.EqualFold(path.Base(known), path.Base(key)) {
			return known
		}
	}
	return ""
}

func correction(key string) string {
	if known := intended(key); known != "" {
		return "write the annotation " + known
	}
	return "remove it, or write one of the annotations " + strings.Join(sourceKeys, ", ")
}
