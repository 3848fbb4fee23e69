// The cel plugin runs admission policies on the list, as a cluster would if each object, and each
// workload's Pod, were created. They may be Kubernetes' own, Gatekeeper's or Kyverno's.
package main

import (
	"errors"
	"maps"
	"slices"
	_ "time/tzdata" // for expressions that name a time zone

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/check"
)

func main() { guest.MainRaw(validate) }

const (
	policyKind  = "ValidatingAdmissionPolicy"
	bindingKind = "ValidatingAdmissionPolicyBinding"
)

func validate(in *guest.Input, out *guest.Output) error {
	var c configs.CEL
	run, err := check.Start(in, out, &c)
	if err != nil {
		return err
	}
	cluster, err := newCluster(run, c.Namespace)
	if err != nil {
		return err
	}
	policies := slices.Concat(readPolicies(cluster), readGatekeeper(cluster), readKyverno(cluster))
	if cluster.nameOtherEngines(); !cluster.sawPolicy {
		return errors.New("there is no " + policyKind + " to run, and no policy of Gatekeeper's or Kyverno's\nhint: add the files with the policies and their bindings to the step's read list")
	}
	for _, o := range run.Subjects {
		if isExempt(o) {
			continue
		}
		subjects := []*check.Object{o}
		if pod := cluster.podOf(o); pod != nil {
			subjects = append(subjects, pod)
		}
		clear(cluster.told)
		for _, subject := range subjects {
			request := cluster.creating(subject)
			for _, p := range policies {
				p.admit(cluster, request)
			}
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

// readPolicies returns the ValidatingAdmissionPolicies that compile, with their bindings, and reports the rest.
func readPolicies(c *cluster) []*policy {
	byName := map[string]*policy{}
	for _, o := range c.objects[objectKind{admissionv1.GroupName, policyKind}] {
		var typed admissionv1.ValidatingAdmissionPolicy
		if c.sawPolicy, byName[o.GetName()] = true, nil; decode(c, o, &typed) {
			byName[o.GetName()] = compile(baseEnvironment(), o, typed.Spec, func(field string, err error) { c.Report(abi.SeverityError, o, field, "%v", err) })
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
			p.bindings = append(p.bindings, binding{name: "binding " + typed.Name, ValidatingAdmissionPolicyBindingSpec: typed.Spec})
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
	return policies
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
