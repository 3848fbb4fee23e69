// The cel plugin runs ValidatingAdmissionPolicy objects on the list, as an API
// server would if each object were created.
package main

import (
	"errors"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/check"
)

type config struct {
	Namespace string `json:"namespace"`
	Strict    *bool  `json:"strict"`
}

func main() { guest.MainRaw(validate) }

const (
	policyKind  = "ValidatingAdmissionPolicy"
	bindingKind = "ValidatingAdmissionPolicyBinding"
)

func validate(in *guest.Input, out *guest.Output) error {
	var c config
	run, err := check.Start(in, out, &c)
	if err != nil {
		return err
	}
	cluster, err := newCluster(run, c.Namespace)
	if err != nil {
		return err
	}
	policies, err := readPolicies(cluster)
	if err != nil {
		return err
	}
	for _, o := range run.Subjects {
		if isExempt(o) {
			continue
		}
		request := cluster.creating(o)
		for _, p := range policies {
			p.admit(cluster, request)
		}
	}
	run.Finish(c.Strict)
	return nil
}

// isExempt holds for policies and bindings, which a server never lets a policy block.
func isExempt(o *check.Object) bool {
	return o.GroupVersionKind().Group == admissionv1.GroupName &&
		slices.Contains([]string{policyKind, bindingKind, "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"}, o.GetKind())
}

// readPolicies returns those that compile, with their bindings, and reports the rest.
func readPolicies(c *cluster) ([]*policy, error) {
	written := c.objects[objectKind{admissionv1.GroupName, policyKind}]
	if len(written) == 0 {
		return nil, errors.New("there is no " + policyKind + " to run\nhint: add the files with the policies and their bindings to the step's read list")
	}
	byName := map[string]*policy{}
	for _, o := range written {
		var typed admissionv1.ValidatingAdmissionPolicy
		if byName[o.GetName()] = nil; decode(c, o, &typed) {
			byName[o.GetName()] = compile(c.Run, o, typed.Spec)
		}
	}
	for _, o := range c.objects[objectKind{admissionv1.GroupName, bindingKind}] {
		var typed admissionv1.ValidatingAdmissionPolicyBinding
		if !decode(c, o, &typed) {
			continue
		}
		if p, known := byName[typed.Spec.PolicyName]; !known {
			c.NotChecked(o, nil, "its policy, "+typed.Spec.PolicyName+", is not in the list or in the step's files", slices.Contains(typed.Spec.ValidationActions, admissionv1.Deny))
		} else if p != nil {
			p.bindings = append(p.bindings, binding{typed.Name, typed.Spec})
		}
	}

	var policies []*policy
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if p := byName[name]; p != nil {
			if policies = append(policies, p); len(p.bindings) == 0 {
				c.NotChecked(p.object, nil, "no "+bindingKind+" names it, so it applies to nothing", true)
			}
		}
	}
	return policies, nil
}

// decode reports whatever is wrong with a policy or a binding, where a misspelt
// field would turn a check off. Their older versions have the same fields.
func decode(c *cluster, o *check.Object, into any) bool {
	problems, err := c.Kinds.Lookup(admissionv1.SchemeGroupVersion.WithKind(o.GetKind())).Check(o.Object)
	for _, problem := range problems {
		c.Report(abi.SeverityError, o, problem.Field, "%s", problem.Message)
	}
	if err == nil && len(problems) == 0 {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, into)
	}
	if err != nil {
		c.Report(abi.SeverityError, o, "", "%v", err)
	}
	return err == nil && len(problems) == 0
}
