package revision

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/object/secret"
)

// ShareKey is the annotation in which a Secret of another namespace holds its part of the set's seed.
const ShareKey = "bulkhead.dev/seed-share"

// Hole stands for a value of a Secret in another namespace. Such values are never stored, since reading the
// set's namespace must not reveal them.
type Hole struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Key       string `json:"key,omitempty"` // empty for the annotation [ShareKey]
	Base64    bool   `json:"base64,omitempty"`
}

// minSought is the length of the shortest value that is also taken out of objects of other kinds.
const minSought = 8

var holeMark = regexp.MustCompile(`«not stored (\d+)»`)

func (doc *Document) mark(hole Hole) string {
	doc.Holes = append(doc.Holes, hole)
	return fmt.Sprintf("«not stored %d»", len(doc.Holes)-1)
}

// IsForeignSecret reports whether an object is a Secret outside a namespace.
func IsForeignSecret(obj object.Object, home string) bool {
	return obj.Kind == "Secret" && obj.APIVersion == "v1" && cmp.Or(obj.Namespace, home) != home
}

// SetObjects fills in the items, with holes in place of the values of Secrets outside home. It looks for such
// Secrets in both objects and others.
func (doc *Document) SetObjects(home string, objects, others []object.Object) {
	doc.Items = make([]Item, len(objects))
	for i, obj := range objects {
		doc.Items[i] = Item{Source: obj.Source, Object: obj.JSON}
	}
	marks := map[string]string{} // by the text that each stands for
	public := sync.OnceValue(func() string { return publicText(objects) })
	for i, obj := range slices.Concat(objects, others) {
		if !IsForeignSecret(obj, home) {
			continue
		}
		hollow := doc.hollow(obj, func(value string, hole Hole) {
			if len(value) >= minSought && marks[value] == "" && !strings.Contains(public(), value) {
				marks[value] = doc.mark(hole)
			}
		})
		if i < len(objects) {
			doc.Items[i].Object = hollow
		}
	}
	if len(marks) == 0 {
		return
	}
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(marks), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, value, marks[value])
	}
	replacer := strings.NewReplacer(pairs...)
	for i, obj := range objects {
		if obj.Kind != "Secret" || IsForeignSecret(obj, home) { // whoever reads a revision can read the Secrets in the set's namespace
			doc.Items[i].Object = rewrite(doc.Items[i].Object, replacer.Replace)
		}
	}
}

// publicText joins the names, labels and images of objects. A Secret's value that occurs there, such as a user
// named postgres, is no secret, and its other occurrences need not be copies of it.
func publicText(objects []object.Object) string {
	texts := map[string]bool{}
	for _, obj := range objects {
		if texts[obj.Namespace+"/"+obj.Name] = true; obj.Kind == "Secret" {
			continue
		}
		body, _ := object.Decode(obj.JSON) // an Object holds valid JSON
		secret.Walk(body, func(path []string, value string) {
			if path[len(path)-1] == "image" || len(path) > 1 && path[len(path)-2] == "labels" {
				texts[value] = true
			}
		})
	}
	return strings.Join(slices.Collect(maps.Keys(texts)), "\x00")
}

// hollow returns a Secret with a hole for each value, and passes each value to found, both plain and in base64.
func (doc *Document) hollow(obj object.Object, found func(value string, hole Hole)) []byte {
	body, _ := object.Decode(obj.JSON) // an Object holds valid JSON
	data := map[string]any{}
	for _, section := range []string{"data", "stringData"} {
		values := object.Field[map[string]any](body, section)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			plain := []byte(object.Field[string](values, key))
			if section == "data" {
				plain, _ = base64.StdEncoding.DecodeString(string(plain)) // the plan has checked it
			}
			encoded := Hole{obj.Namespace, obj.Name, key, true}
			found(string(plain), Hole{obj.Namespace, obj.Name, key, false})
			found(base64.StdEncoding.EncodeToString(plain), encoded)
			data[key] = doc.mark(encoded)
		}
		delete(body, section)
	}
	body["data"] = data
	annotations := object.Field[map[string]any](body, "metadata", "annotations")
	if delete(annotations, secret.LastApplied); annotations[ShareKey] != nil {
		annotations[ShareKey] = doc.mark(Hole{Namespace: obj.Namespace, Name: obj.Name})
	}
	raw, _ := json.Marshal(body) // it was decoded from JSON
	return raw
}

// Fill returns an item's object with values in its holes. It is nil if value has none for one of them.
func (doc *Document) Fill(item Item, value func(Hole) (string, bool)) (filled []byte, hadHoles bool) {
	if len(doc.Holes) == 0 || !holeMark.Match(item.Object) {
		return item.Object, false
	}
	whole := true
	filled = rewrite(item.Object, func(text string) string {
		return holeMark.ReplaceAllStringFunc(text, func(mark string) string {
			n, err := strconv.Atoi(holeMark.FindStringSubmatch(mark)[1])
			if err != nil || n >= len(doc.Holes) {
				return mark
			}
			text, found := value(doc.Holes[n])
			whole = whole && found
			return text
		})
	})
	if !whole {
		return nil, true
	}
	return filled, true
}

// rewrite changes each string of an object.
func rewrite(raw []byte, change func(string) string) []byte {
	var visit func(node any) any
	visit = func(node any) any {
		switch node := node.(type) {
		case string:
			return change(node)
		case []any:
			for i, item := range node {
				node[i] = visit(item)
			}
		case map[string]any:
			for key, value := range node {
				node[key] = visit(value)
			}
		}
		return node
	}
	body, _ := object.Decode(raw) // it is valid JSON
	raw, _ = json.Marshal(visit(body))
	return raw
}
