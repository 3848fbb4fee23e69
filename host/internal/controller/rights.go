package controller

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/host/internal/cluster"
	"github.com/bulkhead/bulkhead/internal/problem"
)

func failuresOf(report *cluster.Report) []cluster.Change {
	return slices.DeleteFunc(slices.Clone(cmp.Or(report, &cluster.Report{}).Changes), func(c cluster.Change) bool { return c.Outcome != cluster.Failed })
}

// withGrantHints adds to an error the commands that give the Konfiguration's ServiceAccount the rights that it lacked.
func (r *reconciliation) withGrantHints(err error, report *cluster.Report) error {
	account := cmp.Or(r.k.Spec.ServiceAccountName, r.DefaultServiceAccount)
	if account == "" || r.k.Spec.KubeConfig != nil {
		return err
	}
	lacking := map[string][]string{} // resources, by namespace
	for _, c := range failuresOf(report) {
		if c.Denied && c.Plural != "" {
			lacking[c.ID.Namespace] = append(lacking[c.ID.Namespace], strings.TrimSuffix(c.Plural+"."+c.ID.Group, "."))
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(lacking)) {
		binding, role, place := "RoleBinding", "role", " -n "+namespace
		if namespace == "" {
			binding, role, place = "ClusterRoleBinding", "clusterrole", ""
		}
		resources := slices.Compact(slices.Sorted(slices.Values(lacking[namespace])))
		// The name differs with the rights, so that a later refusal's commands work too.
		name := fmt.Sprintf("bulkhead-%s-%.3x", r.key.Name, sha256.Sum256(fmt.Append(nil, r.key.Namespace, account, resources)))
		commands := fmt.Sprintf("\n  kubectl create %s %s%s --verb=get,list,watch,create,patch,delete --resource=%s", role, name, place, strings.Join(resources, ",")) +
			fmt.Sprintf("\n  kubectl create %[1]sbinding %[2]s%[3]s --%[1]s=%[2]s --serviceaccount=%[4]s:%[5]s", role, name, place, r.key.Namespace, account)
		err = problem.Wrap(err).Hint("if the ServiceAccount %s/%s should manage these, add a %s:%s", r.key.Namespace, account, binding, commands)
	}
	return err
}
