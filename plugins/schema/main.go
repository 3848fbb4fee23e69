// The schema plugin checks objects against Kubernetes' own types, and against
// the CustomResourceDefinitions in the list and in the granted files.
package main

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/plugins/internal/check"
	"github.com/bulkhead/bulkhead/plugins/internal/kinds"
)

func main() { guest.MainRaw(validate) }

func validate(in *guest.Input, out *guest.Output) error {
	var c configs.Schema
	run, err := check.Start(in, out, &c)
	if err != nil {
		return err
	}
	if run.Required != nil {
		run.DefineFromList(run.Kinds)
	}
	for _, o := range run.Subjects {
		checkObject(run, o)
	}
	run.Finish(c.Strict)
	return nil
}

func checkObject(run *check.Run, o *check.Object) {
	gvk := o.GroupVersionKind()
	kind := run.Kinds.Lookup(gvk)
	if kind == nil {
		if cause := run.Kinds.Impossible(gvk); cause != "" {
			run.Report(abi.SeverityError, o, "kind", "%s", cause)
		} else {
			run.NotChecked(nil, o, fmt.Sprintf("there is no schema for %s %s; add its CustomResourceDefinition to the list, or its file to the step's read list", o.GetAPIVersion(), gvk.Kind), true)
		}
		return
	}
	if kind.RemovedIn != "" && version.MustParse(kinds.Release).AtLeast(version.MustParse(kind.RemovedIn)) {
		run.Report(abi.SeverityWarning, o, "apiVersion", "Kubernetes %s and later do not serve this kind as %s", kind.RemovedIn, o.GetAPIVersion())
	}
	problems, err := kind.Check(o.Object)
	if err != nil {
		run.Report(abi.SeverityError, o, "", "%v", err)
	}
	for _, problem := range problems {
		run.Report(abi.SeverityError, o, problem.Field, "%s", problem.Message)
	}
}
