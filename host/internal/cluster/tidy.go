package cluster

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/cluster/fields"
	"github.com/bulkhead/bulkhead/host/internal/cluster/kube"
	"github.com/bulkhead/bulkhead/host/internal/object"
)

func (r *run) tidyAll(ctx context.Context, p *plan) error {
	p.findPortNames()
	tidy := func(m *member) error { return r.tidy(ctx, m) }
	if err := each(ctx, filter(p.members, func(m *member) bool { return m.crd == nil }), tidy); err != nil {
		return err
	}
	return each(ctx, filter(p.members, func(m *member) bool { return m.crd != nil }), tidy) // these read their CRD's body
}

// tidy takes out of a member's body what the server would misread.
func (r *run) tidy(ctx context.Context, m *member) error {
	if m.resource.Plural == "" { // its schema is not known yet
		return nil
	}
	hasNulls := false
	walk("", m.body, func(key string, value any) {
		hasNulls = hasNulls || value == nil && key != "creationTimestamp"
		m.placeholders = m.placeholders || isPlaceholder(key, value)
	})
	if m.placeholders && stageOf(m.id) == stageCustom {
		live, err := r.client.Get(ctx, m.ref())
		if fatal(ctx, err) {
			return err
		} else if live != nil {
			m.injected = live.Object
		}
	}
	var schema map[string]any
	if hasNulls && strings.Contains(m.id.Group, ".") { // every CRD's group has a dot
		var err error
		if schema, err = r.schemaOf(ctx, m); err != nil {
			return err
		}
	}
	dropNulls(m.body, schema, groupKind(m.id) == kindCRD)
	for _, holder := range clientConfigs(m) {
		// The server would refuse some of these, and none could ever verify a certificate.
		if bundle, _ := base64.StdEncoding.DecodeString(object.Field[string](holder, keyCABundle)); !strings.Contains(string(bundle), "-----BEGIN") && len(bundle) < 64 {
			delete(holder, keyCABundle)
		}
	}
	return nil
}

// schemaOf returns the schema that a custom resource will be held to, or nil for any other kind.
func (r *run) schemaOf(ctx context.Context, m *member) (map[string]any, error) {
	if m.crd != nil {
		return kube.SchemaIn(m.crd.body, m.resource.Version), nil
	}
	load, _ := r.schemas.LoadOrStore(m.resource, sync.OnceValues(func() (map[string]any, error) { return r.client.Discover().SchemaOf(ctx, m.resource) }))
	schema, err := load.(func() (map[string]any, error))()
	if err != nil {
		return nil, fmt.Errorf("%s has a null, and the schema that says what that means cannot be read: %w", describe(m.id, m.Source), err)
	}
	return schema, nil
}

// walk visits every value, with its key. A list's items get the list's key.
func walk(key string, node any, visit func(key string, value any)) {
	visit(key, node)
	switch node := node.(type) {
	case map[string]any:
		for key, value := range node {
			walk(key, value, visit)
		}
	case map[string]string:
		for key, value := range node {
			visit(key, value)
		}
	case []any:
		for _, item := range node {
			walk(key, item, visit)
		}
	}
}

// dropNulls leaves out the nulls, which the server would turn into 0 or "", or refuse. It keeps the nulls that
// a custom resource's schema allows, such as in a chart's values.
func dropNulls(node any, schema map[string]any, isCRD bool) any {
	switch node := node.(type) {
	case map[string]any:
		for key, value := range node {
			inner := object.Field[map[string]any](schema, "properties", key)
			if inner == nil {
				inner = object.Field[map[string]any](schema, "additionalProperties")
			}
			isFree := inner == nil && (schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true)
			switch {
			case value == nil && key == "creationTimestamp":
				delete(node, key)
			case isFree && key != "metadata", isCRD && value != nil && (key == "enum" || key == "default" || key == "example"):
			case value == nil && inner["nullable"] != true:
				delete(node, key)
			default:
				node[key] = dropNulls(value, inner, isCRD)
			}
		}
	case []any:
		inner := object.Field[map[string]any](schema, "items")
		if inner == nil && schema["x-kubernetes-preserve-unknown-fields"] == true {
			return node
		}
		node = slices.DeleteFunc(node, func(item any) bool { return item == nil && inner["nullable"] != true })
		for i, item := range node {
			node[i] = dropNulls(item, inner, isCRD)
		}
		return node
	}
	return node
}

const keyCABundle = "caBundle"

// clientConfigs returns the maps of an object that tell the API server how to call another server.
func clientConfigs(m *member) (configs []map[string]any) {
	switch {
	case m.id.Group == groupAdmission:
		for _, webhook := range object.Field[[]any](m.body, "webhooks") {
			configs = append(configs, object.Field[map[string]any](webhook, "clientConfig"))
		}
	case groupKind(m.id) == kindAPIService:
		configs = append(configs, object.Field[map[string]any](m.body, "spec"))
	case groupKind(m.id) == kindCRD:
		configs = append(configs, object.Field[map[string]any](m.body, "spec", "conversion", "webhook", "clientConfig"))
	}
	return configs
}

// isPlaceholder reports whether a field for a certificate or its key holds nothing: white space, or that in base64.
func isPlaceholder(key string, value any) bool {
	text, isText := value.(string)
	if !isText || len(text) > 8 || !strings.EqualFold(key, keyCABundle) && !slices.Contains([]string{".crt", ".key", ".pem"}, path.Ext(key)) {
		return false
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	return strings.TrimSpace(text) == "" || err == nil && (strings.TrimSpace(string(decoded)) == "" || string(decoded) == `\n`)
}

// keepInjected gives the placeholders in lists their live values, since a custom resource's list is as a rule replaced whole.
// An item is known by its name, or else by its place.
func keepInjected(wanted, live any, inList bool) {
	switch wanted := wanted.(type) {
	case map[string]any:
		for key, value := range wanted {
			if theirs := object.Field[string](live, key); inList && theirs != "" && isPlaceholder(key, value) {
				wanted[key] = theirs
			}
			keepInjected(value, object.Field[any](live, key), inList)
		}
	case []any:
		items, _ := live.([]any)
		for i, item := range wanted {
			if name := object.Field[string](item, "name"); name != "" {
				i = slices.IndexFunc(items, func(other any) bool { return object.Field[string](other, "name") == name })
			}
			if i >= 0 && i < len(items) {
				keepInjected(item, items[i], true)
			}
		}
	}
}

// podSpecPaths are where Kubernetes' own kinds have a Pod's spec.
var podSpecPaths = [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}, {"template", "spec"}}

// The server fills each of these fields of a Pod from the other.
const fieldAccount, fieldOldAccount = "serviceAccountName", "serviceAccount"

// fitted returns a body as it must be applied to the member's live object. It changes only a copy.
func (m *member) fitted(body map[string]any) map[string]any {
	if m.placeholders {
		body = copyOf(body)
		fields.DropTheirs(m.live, body, isPlaceholder)
		keepInjected(body, m.injected, false)
	}
	for _, at := range podSpecPaths {
		pod := object.Field[map[string]any](body, at...)
		if pod == nil || stageOf(m.id) != stageWorkload || object.Field[string](pod, fieldAccount) != "" {
			continue
		}
		// Set both fields, or the server would restore the old value from the field that the source lacks.
		wanted, ours := object.Field[string](pod, fieldOldAccount), fields.Ours(m.live)
		if ours.Has(fields.Path(append(at, fieldAccount)...)) || ours.Has(fields.Path(append(at, fieldOldAccount)...)) {
			body = copyOf(body)
			pod = object.Field[map[string]any](body, at...)
			pod[fieldAccount], pod[fieldOldAccount] = wanted, wanted
		}
	}
	return body
}

func copyOf(obj map[string]any) map[string]any {
	raw, _ := json.Marshal(obj) // it was decoded from JSON
	copied, _ := object.Decode(raw)
	return copied
}
