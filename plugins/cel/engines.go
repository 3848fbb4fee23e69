package main

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strict "sigs.k8s.io/json"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/check"
)

// otherEngines are the kinds of policy that can refuse an object, and that this plugin cannot run.
var otherEngines = map[objectKind]string{
	{"kyverno.io", "ClusterPolicy"}:                           "its rules are in Kyverno's older format; write them as a ValidatingPolicy",
	{"kyverno.io", "Policy"}:                                  "its rules are in Kyverno's older format; write them as a NamespacedValidatingPolicy",
	{kyvernoGroup, "ImageValidatingPolicy"}:                   "it needs a registry",
	{kyvernoGroup, "NamespacedImageValidatingPolicy"}:         "it needs a registry",
	{"policy.sigstore.dev", "ClusterImagePolicy"}:             "it needs a registry",
	{"policies.kubewarden.io", "ClusterAdmissionPolicy"}:      "it is Kubewarden's",
	{"policies.kubewarden.io", "AdmissionPolicy"}:             "it is Kubewarden's",
	{"policies.kubewarden.io", "ClusterAdmissionPolicyGroup"}: "it is Kubewarden's",
	{"policies.kubewarden.io", "AdmissionPolicyGroup"}:        "it is Kubewarden's",
	{"policy.jspolicy.com", "JsPolicy"}:                       "it is jsPolicy's",
}

// nameOtherEngines reports each policy of a kind in otherEngines, and each file of Rego.
func (c *cluster) nameOtherEngines() {
	for _, o := range c.Known {
		kind := objectKind{o.GroupVersionKind().Group, o.GetKind()}
		if reason := otherEngines[kind]; reason != "" && (kind.group != "kyverno.io" || validates(o)) {
			c.cannotRun(o, reason)
		} else if c.Required != nil && !c.FromFile(o) && kind == templateKind && !hasCEL(o) { // the rest of an untrusted list is not read
			c.cannotRun(o, regoAlone)
		}
	}
	for _, name := range c.OtherFiles {
		if path.Ext(name) == ".rego" {
			c.sawPolicy = true
			c.Report(abi.SeverityError, nil, "", "%s: this policy cannot be run: it is in Rego; take it out of the step's read list", name)
		}
	}
}

// validates reports whether a policy in Kyverno's older format has a rule that can refuse.
func validates(o *check.Object) bool {
	rules, _, _ := unstructured.NestedSlice(o.Object, "spec", "rules")
	return slices.ContainsFunc(rules, func(rule any) bool {
		fields, _ := rule.(map[string]any)
		return fields["validate"] != nil || fields["verifyImages"] != nil
	})
}

// cannotRun fails the step for a policy among its own files. One that is only deployed is not checked.
func (c *cluster) cannotRun(o *check.Object, reason string) {
	if c.sawPolicy = true; c.FromFile(o) {
		c.Report(abi.SeverityError, o, "", "this policy cannot be run: %s\nhint: take it out of the step's read list, and check it with its own engine", reason)
	} else {
		c.NotChecked(o, nil, "this policy cannot be run: "+reason, true)
	}
}

// whyNot returns a function for compile, and the first error that it was given, on one line.
func whyNot() (report func(string, error), reason *string) {
	reason = new(string)
	return func(field string, err error) {
		if first, _, _ := strings.Cut(err.Error(), "\n"); *reason == "" {
			*reason = fmt.Sprintf("%s: %s", strings.TrimPrefix(field, "spec."), first)
		}
	}, reason
}

// decodeField decodes a part of another engine's object. A field that is not known is an
// error, since a misspelt one would turn a check off.
func decodeField(value, into any) error {
	encoded, _ := json.Marshal(value) // it was decoded
	unknown, err := strict.UnmarshalStrict(encoded, into)
	if err == nil && len(unknown) > 0 {
		return unknown[0]
	}
	return err
}
