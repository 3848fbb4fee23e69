package main

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/bulkhead/bulkhead/plugins/internal/check"
)

const kyvernoGroup = "policies.kyverno.io"

// readKyverno makes a policy of each ValidatingPolicy, which is its own binding.
func readKyverno(c *cluster) (policies []*policy) {
	for _, o := range slices.Concat(c.objects[objectKind{kyvernoGroup, "ValidatingPolicy"}], c.objects[objectKind{kyvernoGroup, "NamespacedValidatingPolicy"}]) {
		c.sawPolicy = true
		if p, reason := c.compileKyverno(o); p != nil {
			policies = append(policies, p)
		} else {
			c.cannotRun(o, reason)
		}
	}
	return policies
}

func (c *cluster) compileKyverno(o *check.Object) (_ *policy, reason string) {
	var spec struct {
		admissionv1.ValidatingAdmissionPolicySpec `json:",inline"`

		Actions    []admissionv1.ValidationAction `json:"validationActions"`
		Evaluation struct {
			Mode      string `json:"mode"`
			Admission struct {
				Enabled *bool `json:"enabled"`
			} `json:"admission"`
			Background json.RawMessage `json:"background"`
		} `json:"evaluation"`
		// The Pods of all workloads are checked, whatever this says, since a cluster checks them too.
		Autogen json.RawMessage `json:"autogen"`
		Webhook json.RawMessage `json:"webhookConfiguration"`
	}
	if err := decodeField(o.Object["spec"], &spec); err != nil {
		return nil, err.Error()
	} else if mode := spec.Evaluation.Mode; mode != "" && mode != "Kubernetes" {
		return nil, "it is for " + mode + ", not for Kubernetes objects"
	}
	if enabled := spec.Evaluation.Admission.Enabled; enabled != nil && !*enabled {
		spec.Actions = []admissionv1.ValidationAction{admissionv1.Audit}
	} else if len(spec.Actions) == 0 {
		spec.Actions = []admissionv1.ValidationAction{admissionv1.Deny}
	}
	if slices.ContainsFunc(spec.Actions, func(a admissionv1.ValidationAction) bool {
		return a != admissionv1.Deny && a != admissionv1.Warn && a != admissionv1.Audit
	}) {
		return nil, "validationActions can only have Deny, Warn and Audit"
	}
	spec.MatchConditions = append(spec.MatchConditions, c.exceptionsTo(o)...)
	report, failure := whyNot()
	env, err := kyvernoEnvironment()
	if err != nil {
		return nil, err.Error()
	}
	p := compile(env, o, spec.ValidatingAdmissionPolicySpec, report)
	if p == nil {
		return nil, *failure
	}
	b := binding{}
	if b.ValidationActions = spec.Actions; o.GetKind() == "NamespacedValidatingPolicy" {
		home := cmp.Or(o.GetNamespace(), c.defaultNamespace)
		b.match = func(r request) (bool, error) {
			if r.namespaced && home != r.namespace && (home == "" || r.namespace == "") {
				return true, mayNotApply{onlyAClusterKnows("the namespaces of the policy and the object; set namespace in the step's config")}
			}
			return r.namespaced && r.namespace == home, nil
		}
	}
	p.bindings = []binding{b}
	return p, ""
}

// exceptionsTo returns a match condition for each PolicyException that exempts objects from a policy.
func (c *cluster) exceptionsTo(o *check.Object) (conditions []admissionv1.MatchCondition) {
	for _, exception := range c.objects[objectKind{kyvernoGroup, "PolicyException"}] {
		type reference struct{ Name, Kind string }
		var spec struct {
			PolicyRefs            []reference
			MatchConditions       []admissionv1.MatchCondition
			Images, AllowedValues []string // which only the policy's own expressions act on
		}
		encoded, _ := json.Marshal(exception.Object["spec"]) // it was decoded
		if json.Unmarshal(encoded, &spec) != nil || len(spec.Images)+len(spec.AllowedValues) > 0 || !slices.Contains(spec.PolicyRefs, reference{o.GetName(), o.GetKind()}) {
			continue
		}
		all := []string{"true"}
		for _, condition := range spec.MatchConditions {
			all = append(all, "("+condition.Expression+"\n)")
		}
		conditions = append(conditions, admissionv1.MatchCondition{Expression: "!(" + strings.Join(all, " && ") + ")"})
	}
	return conditions
}

// kyvernoEnvironment adds the Kyverno libraries that need neither a cluster nor a network.
var kyvernoEnvironment = sync.OnceValues(func() (*environment.EnvSet, error) {
	// Kyverno's orValue also takes a value that is not optional.
	orValue := cel.ReceiverMacro("orValue", 1, func(f cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		return f.NewCall("valueOr", target, args[0]), nil
	})
	valueOr := cel.Function("valueOr", cel.Overload("valueOr_dyn_dyn", []*cel.Type{cel.DynType, cel.DynType}, cel.DynType,
		cel.BinaryBinding(func(value, otherwise ref.Val) ref.Val {
			optional, ok := value.(*types.Optional)
			switch {
			case !ok:
				return value
			case optional.HasValue():
				return optional.GetValue()
			}
			return otherwise
		})))
	return baseEnvironment().Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		EnvOptions:        append(imageLibrary(), ext.Bindings(), ext.Encoders(), ext.Math(), ext.Regex(), cel.Macros(orValue), valueOr),
	})
})
