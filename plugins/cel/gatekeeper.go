package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/check"
	"github.com/bulkhead/bulkhead/plugins/internal/kinds"
)

const (
	constraintGroup = "constraints.gatekeeper.sh"
	regoAlone       = "it is in Rego alone"
)

var templateKind = objectKind{"templates.gatekeeper.sh", "ConstraintTemplate"}

// celOf returns a template's CEL source, or nil, and the operations that it is for.
func celOf(template *check.Object) (source any, operations []string) {
	targets, _, _ := unstructured.NestedSlice(template.Object, "spec", "targets")
	for _, target := range targets {
		fields, _ := target.(map[string]any)
		code, _ := fields["code"].([]any)
		for _, entry := range code {
			if entry, _ := entry.(map[string]any); entry["engine"] == "K8sNativeValidation" {
				operations, _, _ = unstructured.NestedStringSlice(fields, "operations")
				return entry["source"], operations
			}
		}
	}
	return nil, nil
}

func hasCEL(template *check.Object) bool {
	source, _ := celOf(template)
	return source != nil
}

// readGatekeeper makes a policy of each ConstraintTemplate, and a binding of each of its Constraints.
func readGatekeeper(c *cluster) (policies []*policy) {
	defined := map[string]bool{}
	for _, template := range c.objects[templateKind] {
		kind, _, _ := unstructured.NestedString(template.Object, "spec", "crd", "spec", "names", "kind")
		defined[kind], c.sawPolicy = true, true
		p := c.compileTemplate(template)
		if p == nil {
			continue
		}
		constraints := c.objects[objectKind{constraintGroup, kind}]
		if len(constraints) == 0 {
			c.NotChecked(template, nil, "there is no Constraint of the kind "+kind+", so it applies to nothing", true)
		}
		for _, constraint := range constraints {
			if b, err := c.bindingOf(template, constraint); err != nil {
				c.Report(abi.SeverityError, constraint, "spec", "%v", err)
			} else {
				p.bindings = append(p.bindings, b)
			}
		}
		policies = append(policies, p)
	}
	for _, kind := range slices.SortedFunc(maps.Keys(c.objects), func(a, b objectKind) int { return strings.Compare(a.kind, b.kind) }) {
		if kind.group == constraintGroup && !defined[kind.kind] {
			for _, constraint := range c.objects[kind] {
				c.cannotRun(constraint, "its ConstraintTemplate is not in the list or in the step's files")
			}
		}
	}
	return policies
}

func (c *cluster) compileTemplate(template *check.Object) *policy {
	written, operations := celOf(template)
	if written == nil {
		c.cannotRun(template, regoAlone)
		return nil
	}
	var source struct {
		Validations   []admissionv1.Validation       `json:"validations"`
		Variables     []admissionv1.Variable         `json:"variables"`
		Conditions    []admissionv1.MatchCondition   `json:"matchCondition"`
		FailurePolicy *admissionv1.FailurePolicyType `json:"failurePolicy"`
		GenerateVAP   *bool                          `json:"generateVAP"`
	}
	if err := decodeField(written, &source); err != nil {
		c.cannotRun(template, "Gatekeeper would not read all of its source: "+err.Error())
		return nil
	}
	all := []string{"*"}
	rule := admissionv1.RuleWithOperations{Rule: admissionv1.Rule{APIGroups: all, APIVersions: all, Resources: all}}
	if operations == nil {
		operations = all
	}
	for _, operation := range operations {
		rule.Operations = append(rule.Operations, admissionv1.OperationType(operation))
	}
	report, reason := whyNot()
	p := compile(baseEnvironment(), template, admissionv1.ValidatingAdmissionPolicySpec{
		ParamKind: &admissionv1.ParamKind{}, Validations: source.Validations, MatchConditions: source.Conditions, FailurePolicy: source.FailurePolicy,
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}}},
		Variables: append([]admissionv1.Variable{
			{Name: "anyObject", Expression: "object"}, {Name: "params", Expression: "params.?spec.?parameters.orValue(null)"},
		}, source.Variables...),
	}, report)
	if p == nil {
		c.cannotRun(template, *reason)
	}
	return p
}

// constraintMatch is a Constraint's spec.match. All of its fields must hold.
type constraintMatch struct {
	Kinds []struct {
		APIGroups []string `json:"apiGroups"`
		Kinds     []string `json:"kinds"`
	} `json:"kinds"`
	Scope              string                `json:"scope"`
	Name               string                `json:"name"`
	Namespaces         []string              `json:"namespaces"`
	ExcludedNamespaces []string              `json:"excludedNamespaces"`
	LabelSelector      *metav1.LabelSelector `json:"labelSelector"`
	NamespaceSelector  *metav1.LabelSelector `json:"namespaceSelector"`
	Source             string                `json:"source"`
}

var enforcementActions = map[string]admissionv1.ValidationAction{"deny": admissionv1.Deny, "warn": admissionv1.Warn, "dryrun": admissionv1.Audit}

func (c *cluster) bindingOf(template, constraint *check.Object) (binding, error) {
	var spec struct {
		Match      constraintMatch `json:"match"`
		Parameters any             `json:"parameters"`
		Action     string          `json:"enforcementAction"`
		Scoped     []struct {
			Action string `json:"action"`
			Points []struct {
				Name string `json:"name"`
			} `json:"enforcementPoints"`
		} `json:"scopedEnforcementActions"`
	}
	if err := decodeField(constraint.Object["spec"], &spec); err != nil {
		return binding{}, err
	}
	actions := []string{cmp.Or(spec.Action, "deny")}
	if spec.Action == "scoped" {
		actions = nil
		for _, scoped := range spec.Scoped {
			for _, point := range scoped.Points {
				if point.Name != "audit.gatekeeper.sh" { // which refuses nothing
					actions = append(actions, scoped.Action)
				}
			}
		}
	}
	spec.Match.ExcludedNamespaces = append(spec.Match.ExcludedNamespaces, c.exemptFromGatekeeper()...)
	b := binding{name: "constraint " + constraint.GetName(), match: spec.Match.matches, parameter: constraint.Derive(constraint.DeepCopy().Object, "")}
	for _, action := range actions {
		if enforcementActions[action] == "" {
			return b, fmt.Errorf("the enforcement action %q is unknown; write deny, warn or dryrun", action)
		}
		b.ValidationActions = append(b.ValidationActions, enforcementActions[action])
	}
	if shape, _, _ := unstructured.NestedFieldNoCopy(template.Object, "spec", "crd", "spec", "validation", "openAPIV3Schema"); shape != nil && spec.Parameters != nil {
		parameters, _, _ := unstructured.NestedFieldNoCopy(b.parameter.Object, "spec", "parameters")
		kinds.FillDefaults(parameters, shape)
	}
	return b, nil
}

// exemptFromGatekeeper returns the namespaces that its Config keeps from its webhook.
func (c *cluster) exemptFromGatekeeper() (exempt []string) {
	for _, config := range c.objects[objectKind{"config.gatekeeper.sh", "Config"}] {
		entries, _, _ := unstructured.NestedSlice(config.Object, "spec", "match")
		for _, entry := range entries {
			fields, _ := entry.(map[string]any)
			if processes, _, _ := unstructured.NestedStringSlice(fields, "processes"); names(processes, "webhook") {
				namespaces, _, _ := unstructured.NestedStringSlice(fields, "excludedNamespaces")
				exempt = append(exempt, namespaces...)
			}
		}
	}
	return exempt
}

func (m constraintMatch) matches(r request) (bool, error) {
	gvk, covered := r.GroupVersionKind(), len(m.Kinds) == 0
	for _, k := range m.Kinds {
		covered = covered || (len(k.APIGroups) == 0 || names(k.APIGroups, gvk.Group)) && (len(k.Kinds) == 0 || names(k.Kinds, gvk.Kind))
	}
	if !covered || !r.anyScope && (m.Scope == "Cluster" && r.namespaced || m.Scope == "Namespaced" && !r.namespaced) ||
		m.Name != "" && !fits(m.Name, r.GetName()) || m.Source == "Generated" && r.Template == "" {
		return false, nil
	}
	namespace := r.namespace
	if r.isNamespace() {
		namespace = r.GetName()
	}
	among := func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return fits(pattern, namespace) })
	}
	var unknown error
	if namespace != "" && (len(m.Namespaces) > 0 && !among(m.Namespaces) || among(m.ExcludedNamespaces)) {
		return false, nil
	} else if namespace == "" && r.namespaced && len(m.Namespaces)+len(m.ExcludedNamespaces) > 0 {
		unknown = mayNotApply{onlyAClusterKnows(r.unknownHome())}
	}
	matched, err := match(&admissionv1.MatchResources{ObjectSelector: m.LabelSelector, NamespaceSelector: m.NamespaceSelector}, r)
	return matched, cmp.Or(err, unknown)
}

// fits matches a pattern that may have a * at either end.
func fits(pattern, name string) bool {
	pattern, anyStart := strings.CutPrefix(pattern, "*")
	switch pattern, anyEnd := strings.CutSuffix(pattern, "*"); {
	case anyStart && anyEnd:
		return strings.Contains(name, pattern)
	case anyStart:
		return strings.HasSuffix(name, pattern)
	case anyEnd:
		return strings.HasPrefix(name, pattern)
	}
	return pattern == name
}
