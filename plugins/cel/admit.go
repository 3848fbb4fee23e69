package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/plugins/internal/check"
)

// trial is the check of one object against one binding of a policy.
type trial struct {
	*cluster
	policy  *policy
	binding binding
	request request

	// doubt is set if only a cluster can tell whether the policy applies.
	doubt error
}

func (t trial) denies() bool { return slices.Contains(t.binding.ValidationActions, admissionv1.Deny) }

func (p *policy) admit(c *cluster, r request) {
	for _, b := range p.bindings {
		matched, policyErr := match(p.spec.MatchConstraints, r)
		if !matched {
			return
		}
		matched, bindingErr := match(b.MatchResources, r)
		if b.match != nil {
			matched, bindingErr = b.match(r)
		}
		if !matched {
			continue
		}
		t := trial{cluster: c, policy: p, binding: b, request: r}
		parameters, err := c.parameters(p.spec.ParamKind, b.ParamRef, r)
		if b.parameter != nil {
			parameters = []*check.Object{b.parameter}
		}
		// A required policy is run in any case, since an object that it admits needs no answer.
		for _, matchErr := range []*error{&policyErr, &bindingErr} {
			if _, doubtful := errors.AsType[mayNotApply](*matchErr); doubtful && c.Required != nil {
				t.doubt, *matchErr = *matchErr, nil
			}
		}
		if err = cmp.Or(policyErr, bindingErr, err); err != nil {
			t.fault("", err)
			continue
		}
		c.complete(r.Object)
		for _, parameter := range parameters {
			t.run(parameter)
		}
	}
}

func (t trial) run(parameter *check.Object) {
	p := t.policy
	conditions, _, err := t.evaluate(p.conditions, parameter, celconfig.RuntimeCELCostBudgetMatchConditions)
	var unknown error
	for i, condition := range conditions {
		if needs := p.conditions.reads[i].needs(t.request); needs != nil {
			unknown = needs
		} else if condition.EvalResult == types.False {
			return // whatever the others say
		} else {
			err = cmp.Or(err, condition.Error)
		}
	}
	if t.doubt = cmp.Or(t.doubt, unknown); unknown != nil && t.Required == nil {
		t.fault("", unknown)
	}
	if err != nil {
		t.fault(slices.Concat(p.conditions.reads...).field(), err)
		return
	}

	results, budget, err := t.evaluate(p.validations, parameter, celconfig.RuntimeCELCostBudget)
	if err != nil {
		t.fault("", err)
		return
	}
	for i, result := range results {
		reads := p.validations.reads[i]
		field := cmp.Or(reads.field(), slices.Concat(p.conditions.reads...).field())
		if err := cmp.Or(reads.needs(t.request), result.Error); err != nil {
			t.fault(field, err)
			continue
		}
		if reads.under("oldObject") && t.coversUpdates() {
			t.NotChecked(p.object, t.request.Object, "on an update it needs the live object; only creation was checked", t.denies())
		}
		if result.EvalResult != types.True {
			t.report(field, t.message(i, parameter, budget))
		}
	}

	// An audit annotation decides nothing, unless it fails.
	audits, _, _ := t.evaluate(p.audits, parameter, celconfig.RuntimeCELCostBudget)
	for i, audit := range audits {
		if audit.Error != nil && p.audits.reads[i].needs(t.request) == nil {
			t.fault(p.audits.reads[i].field(), audit.Error)
		}
	}
}

func (t trial) coversUpdates() bool {
	covers, _ := matchRules(t.policy.spec.MatchConstraints.ResourceRules, t.request, false, admissionv1.Update)
	return covers
}

func (t trial) evaluate(g group, parameter *check.Object, budget int64) ([]admissioncel.EvaluationResult, int64, error) {
	r := t.request
	gvk := r.GroupVersionKind()
	gvr, namespace := gvk.GroupVersion().WithResource(r.resources[0]), r.namespace
	if r.isNamespace() {
		namespace = r.GetName()
	}
	options := &metav1.CreateOptions{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "CreateOptions"}}
	attributes := &admission.VersionedAttributes{
		Attributes:      admission.NewAttributesRecord(&r.Unstructured, nil, gvk, namespace, r.GetName(), gvr, "", admission.Create, options, false, nil),
		VersionedObject: admission.NewLazyObject(&r.Unstructured),
		VersionedKind:   gvk,
	}
	var bound admissioncel.OptionalVariableBindings
	if parameter != nil {
		bound.VersionedParams = &parameter.Unstructured
	}
	review := admissioncel.CreateAdmissionRequest(attributes, metav1.GroupVersionResource(gvr), metav1.GroupVersionKind(gvk))
	return g.ForInput(context.Background(), attributes, review, bound, admissioncel.CreateNamespaceObject(r.home), budget)
}

// message words a validation that failed, as a server does.
func (t trial) message(i int, parameter *check.Object, budget int64) string {
	var computed string
	if results, _, err := t.evaluate(t.policy.messages, parameter, budget); err == nil && results[i].EvalResult != nil && t.policy.messages.reads[i].needs(t.request) == nil {
		computed, _ = results[i].EvalResult.Value().(string)
	}
	if computed = strings.TrimSpace(computed); len(computed) > celconfig.MaxEvaluatedMessageExpressionSizeBytes || strings.Contains(computed, "\n") {
		computed = ""
	}
	written := t.policy.spec.Validations[i]
	return cmp.Or(computed, strings.TrimSpace(written.Message), "failed expression: "+strings.TrimSpace(written.Expression))
}

// fault handles what kept the policy from a verdict, by its failurePolicy.
func (t trial) fault(field string, err error) {
	if _, unknown := errors.AsType[onlyAClusterKnows](err); unknown {
		t.NotChecked(t.policy.object, t.request.Object, err.Error(), t.denies())
	} else if ignore := t.policy.spec.FailurePolicy; ignore == nil || *ignore != admissionv1.Ignore {
		t.report(field, err.Error())
	} else if t.Required != nil {
		t.NotChecked(t.policy.object, t.request.Object, err.Error(), t.denies())
	} else {
		t.Report(abi.SeverityInfo, t.request.Object, field, "%s", t.credit(err.Error()+", which failurePolicy ignores"))
	}
}

func (t trial) report(field, message string) {
	severity := abi.SeverityInfo
	switch actions := t.binding.ValidationActions; {
	case t.doubt != nil && t.Required != nil:
		t.NotChecked(t.policy.object, t.request.Object, t.credit(message)+", unless it does not apply; to tell, "+t.doubt.Error(), t.denies())
		return
	case t.doubt != nil:
		severity, message = abi.SeverityWarning, "unless a match condition exempts it: "+message
	case t.denies():
		severity = abi.SeverityError
	case slices.Contains(actions, admissionv1.Warn):
		severity = abi.SeverityWarning
	}
	// A policy that covers workloads too may give the same message for a workload and its Pod.
	isPod := t.request.Template != ""
	if message = t.credit(message); isPod && !t.told[message] {
		t.Report(severity, t.request.Object, field, "its Pods: %s", message)
	} else if !isPod {
		t.told[message] = true
		t.Report(severity, t.request.Object, field, "%s", message)
	}
}

func (t trial) credit(message string) string {
	return fmt.Sprintf("%s (policy %s)", message, strings.TrimSuffix(t.policy.object.GetName()+", "+t.binding.name, ", "))
}
