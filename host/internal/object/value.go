package object

import "slices"

type kind uint8

const (
	nullKind kind = iota
	boolKind
	numberKind
	stringKind
	listKind
	mapKind
)

func (k kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a list", "a map"}[k]
}

// value is a JSON value that keeps the order of its keys and the digits of its
// numbers. A nil *value reads as null.
type value struct {
	kind  kind
	key   string  // the name under which a map holds this value
	text  string  // a string's contents; the JSON of any other scalar
	items []value // a list's elements, or a map's members
}

var null = value{text: "null"}

func stringMember(key, text string) value { return value{kind: stringKind, key: key, text: text} }

func (v *value) is(k kind) bool {
	if v == nil {
		return k == nullKind
	}
	return v.kind == k
}

// get returns the member under a path of keys, or nil.
func (v *value) get(path ...string) *value {
	for _, key := range path {
		if !v.is(mapKind) {
			return nil
		}
		i := slices.IndexFunc(v.items, func(member value) bool { return member.key == key })
		if i < 0 {
			return nil
		}
		v = &v.items[i]
	}
	return v
}

// scalar returns the text of a scalar, and "" for null and for collections.
func (v *value) scalar() string {
	if v.is(nullKind) {
		return ""
	}
	return v.text
}

// set adds a member to a map, or replaces the one with the same key.
func (v *value) set(member value) {
	if old := v.get(member.key); old != nil {
		*old = member
		return
	}
	v.items = append(slices.Clip(v.items), member)
}

func (v value) equal(other value) bool {
	return v.kind == other.kind && v.key == other.key && v.text == other.text &&
		slices.EqualFunc(v.items, other.items, value.equal)
}
