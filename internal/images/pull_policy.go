package images

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// IsLatest reports whether a reference's default pull policy is Always.
func IsLatest(reference string) bool {
	named, _, pinned := strings.Cut(reference, "@")
	_, tag, tagged := strings.Cut(named[strings.LastIndex(named, "/")+1:], ":")
	return tag == "latest" || !tagged && !pinned
}

// AlwaysPulled returns the images of an object's JSON that a kubelet asks the registry for, even if it has them.
func AlwaysPulled(object []byte) (pulled []Image) {
	var fields map[string]any
	_ = json.Unmarshal(object, &fields) // what is no object has no images
	metadata, _ := fields["metadata"].(map[string]any)
	var walk func(value any, key string)
	walk = func(value any, key string) {
		list, _ := value.([]any)
		for _, element := range list {
			walk(element, key)
		}
		members, _ := value.(map[string]any)
		reference, _ := members["image"].(string)
		policy, _ := members["imagePullPolicy"].(string)
		if key == "image" { // a volume
			reference, _ = members["reference"].(string)
			policy, _ = members["pullPolicy"].(string)
		}
		hasDefault := slices.Contains([]string{"containers", "initContainers", "image"}, key)
		if reference != "" && (policy == "Always" || policy == "" && hasDefault && IsLatest(reference)) {
			pulled = append(pulled, Image{reference, fmt.Sprint(fields["kind"], " ", metadata["name"])})
		}
		for _, name := range slices.Sorted(maps.Keys(members)) {
			walk(members[name], name)
		}
	}
	walk(fields["spec"], "")
	return pulled
}
