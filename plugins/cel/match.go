package main

import (
	"cmp"
	"errors"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// mayNotApply says that a policy can be run, but that only a cluster can tell whether it applies.
type mayNotApply struct{ error }

func (e mayNotApply) Unwrap() error { return e.error }

// match reports whether a request may fall under a policy's or a binding's
// resources. If only a cluster can tell, the error says so.
func match(resources *admissionv1.MatchResources, r request) (bool, error) {
	if resources == nil {
		return true, nil
	}
	exact := resources.MatchPolicy != nil && *resources.MatchPolicy == admissionv1.Exact
	excluded, _ := matchRules(resources.ExcludeResourceRules, r, exact, admissionv1.Create)
	included, ruleErr := matchRules(resources.ResourceRules, r, exact, admissionv1.Create)
	if !included {
		if included, _ = matchRules(resources.ResourceRules, r, exact, admissionv1.Update); included {
			ruleErr = onlyAClusterKnows("the live object, since it covers updates and not creation")
		}
	}
	if excluded || !included && len(resources.ResourceRules) > 0 {
		return false, nil
	}
	selected, objectErr := selects(resources.ObjectSelector, r.GetLabels())
	if !selected {
		return false, nil
	}
	selected, namespaceErr := selectsNamespace(resources.NamespaceSelector, r)
	if unknown, ok := errors.AsType[onlyAClusterKnows](namespaceErr); ok {
		namespaceErr = mayNotApply{unknown}
	}
	return selected, cmp.Or(ruleErr, objectErr, namespaceErr)
}

func matchRules(rules []admissionv1.NamedRuleWithOperations, r request, exact bool, operation admissionv1.OperationType) (matched bool, err error) {
	gvk := r.GroupVersionKind()
	for _, rule := range rules {
		scope := admissionv1.ClusterScope
		if r.namespaced {
			scope = admissionv1.NamespacedScope
		}
		covers := names(rule.Operations, operation) && names(rule.APIGroups, gvk.Group) &&
			(rule.Scope == nil || r.anyScope || names([]admissionv1.ScopeType{*rule.Scope}, scope)) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.GetName())) &&
			slices.ContainsFunc(r.resources, func(resource string) bool {
				return names(rule.Resources, resource) || slices.Contains(rule.Resources, resource+"/*") || slices.Contains(rule.Resources, "*/*")
			})
		if covers && names(rule.APIVersions, gvk.Version) {
			return true, nil
		} else if covers && !exact {
			matched, err = true, onlyAClusterKnows("the object in another version than "+gvk.Version+", to which only a server can convert it")
		}
	}
	return matched, err
}

func names[T ~string](list []T, wanted T) bool {
	return slices.Contains(list, wanted) || slices.Contains(list, "*")
}

// selects counts a selector that is not valid as a match, with its error.
func selects(written *metav1.LabelSelector, set labels.Set) (bool, error) {
	if written == nil {
		return true, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	return err != nil || selector.Matches(set), err
}

func selectsNamespace(written *metav1.LabelSelector, r request) (bool, error) {
	switch {
	case r.isNamespace():
		return selects(written, r.GetLabels())
	case !r.namespaced || written == nil:
		return true, nil
	case r.home != nil:
		return selects(written, r.home.Labels)
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return true, err
	}
	// Every Namespace has its name as a label, so that much is known.
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if requirement.Key() != corev1.LabelMetadataName || r.namespace == "" {
			err = onlyAClusterKnows(r.unknownHome())
		} else if !requirement.Matches(labels.Set{corev1.LabelMetadataName: r.namespace}) {
			return false, nil
		}
	}
	return true, err
}
