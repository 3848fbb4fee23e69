package object

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// EachDifference calls visit for each place in which two decoded values differ, in the order of their keys. A
// value is nil where it is missing. Lists of different lengths differ as a whole.
func EachDifference(before, after any, visit func(path string, before, after any)) {
	eachDifference("", before, after, visit)
}

func eachDifference(path string, before, after any, visit func(string, any, any)) {
	beforeMap, isMap := before.(map[string]any)
	afterMap, staysMap := after.(map[string]any)
	beforeList, _ := before.([]any)
	afterList, _ := after.([]any)
	switch {
	case isMap && staysMap:
		for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(beforeMap)), maps.Keys(afterMap))))) {
			eachDifference(path+"/"+key, beforeMap[key], afterMap[key], visit)
		}
	case len(beforeList) > 0 && len(beforeList) == len(afterList):
		for i := range beforeList {
			eachDifference(fmt.Sprint(path, "/", i), beforeList[i], afterList[i], visit)
		}
	case !reflect.DeepEqual(before, after):
		visit(path, before, after)
	}
}
