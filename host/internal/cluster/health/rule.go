package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// RuleKey is the annotation that gives an object its own rule of health.
const RuleKey = "bulkhead.dev/ready-when"

// Rule judges a live object.
type Rule func(*unstructured.Unstructured) Health

// ParseRule reads a value of [RuleKey], which has the syntax of `kubectl wait --for`.
func ParseRule(written string) (Rule, error) {
	refuse := func(cause any) (Rule, error) {
		return nil, problem.New("%s is %q: %v", RuleKey, written, cause).Hint("write condition=Ready, condition=Ready=False, jsonpath={.status.state}=up, jsonpath={.status.url} or create")
	}
	switch kind, rest, _ := strings.Cut(strings.TrimSpace(written), "="); {
	case strings.EqualFold(kind, "create") && rest == "":
		return func(*unstructured.Unstructured) Health { return Health{State: Healthy} }, nil
	case strings.EqualFold(kind, "condition"):
		name, wanted, stated := strings.Cut(rest, "=")
		if wanted = cmp.Or(wanted, "True"); name == "" || stated && strings.HasSuffix(rest, "=") || !slices.Contains([]string{"true", "false", "unknown"}, strings.ToLower(wanted)) {
			return refuse("it needs a condition's type, and may add True, False or Unknown")
		}
		return func(obj *unstructured.Unstructured) Health { return byCondition(obj, name, wanted) }, nil
	case kind == "jsonpath":
		path, wanted, stated := splitPath(rest)
		if stated && wanted == "" || path == "{.}" || strings.Count(path, "{") != 1 || !strings.HasSuffix(path, "}") || strings.HasSuffix(path, "!}") {
			return refuse("it needs one path, and may add a value after one =")
		}
		query := jsonpath.New("").AllowMissingKeys(true)
		if err := query.Parse(path); err != nil {
			return refuse(err)
		}
		return func(obj *unstructured.Unstructured) Health { return byPath(obj, query, path, wanted) }, nil
	}
	return refuse("it is not a rule")
}

// splitPath cuts at the = that is outside the path. It takes off the quotes that a shell would.
func splitPath(text string) (path, value string, hasValue bool) {
	end := strings.LastIndex(text[:strings.Index(text+"}=", "}=")], "]") + 1
	if brace := strings.Index(text, "}"); brace >= 0 {
		end = brace
	}
	tail, value, hasValue := strings.Cut(text[end:], "=")
	if path = strings.Trim(text[:end]+tail, `'"`); !strings.HasPrefix(path, "{") {
		path = "{." + strings.TrimPrefix(path, ".") + "}"
	} else if !strings.HasPrefix(path, "{.") {
		path = "{." + path[1:]
	}
	if strings.HasPrefix(value, "=") {
		value = ""
	}
	return path, strings.Trim(value, `'"`), hasValue
}

func byCondition(obj *unstructured.Unstructured, name, wanted string) Health {
	for _, c := range conditionsOf(obj) {
		if !strings.EqualFold(c.kind, name) {
			continue
		}
		c = conditionOf(obj, c.kind)
		observed, _ := generationIn(obj.Object["status"])
		if observed = cmp.Or(c.generation, observed); observed != 0 && observed < obj.GetGeneration() {
			return is(Progressing, fmt.Sprintf("its condition %s is of an earlier generation", c.kind))
		} else if !strings.EqualFold(c.status, wanted) {
			return is(Progressing, fmt.Sprintf("its condition %s is %s, not %s", c.kind, c.status, wanted))
		}
		return Health{State: Healthy}
	}
	return is(Progressing, "it has no condition "+name)
}

func byPath(obj *unstructured.Unstructured, query *jsonpath.JSONPath, path, wanted string) Health {
	results, err := query.FindResults(obj.Object)
	switch observed, _ := generationIn(obj.Object["status"]); {
	case observed != 0 && observed < obj.GetGeneration():
		return is(Progressing, "its status is of an earlier generation")
	case err != nil || len(results) == 0 || len(results[0]) == 0:
		return is(Progressing, "it has no "+path)
	case wanted == "":
	case len(results[0]) > 1:
		return is(Failed, path+" matches more than one value")
	case strings.TrimSpace(fmt.Sprint(results[0][0].Interface())) != wanted:
		return is(Progressing, fmt.Sprintf("%s is not %s yet", path, wanted))
	}
	return Health{State: Healthy}
}
