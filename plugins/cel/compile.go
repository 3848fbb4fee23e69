package main

import (
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/bulkhead/bulkhead/plugins/internal/check"
)

// policy is a ValidatingAdmissionPolicy, compiled by the server's own compiler.
type policy struct {
	object   *check.Object
	spec     admissionv1.ValidatingAdmissionPolicySpec
	bindings []binding

	conditions, validations, messages, audits group
}

type binding struct {
	name string // with its kind; empty where the policy needs none
	admissionv1.ValidatingAdmissionPolicyBindingSpec

	// Another engine may have a way of its own to match, and its own parameter.
	match     func(request) (bool, error)
	parameter *check.Object
}

// group is expressions that run together, on one budget.
type group struct {
	admissioncel.ConditionEvaluator
	reads []reads
}

// expression is a CEL expression. Its text is empty for a message that is not given.
type expression struct {
	text  string
	types []*cel.Type
	name  string
}

func (e expression) GetExpression() string    { return e.text }
func (e expression) ReturnTypes() []*cel.Type { return e.types }
func (e expression) GetName() string          { return e.name }

var baseEnvironment = sync.OnceValue(func() *environment.EnvSet {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
})

// compiler reports each expression that a server would refuse the policy for.
type compiler struct {
	*admissioncel.CompositedCompiler
	report    func(field string, err error)
	variables map[string]reads
	failed    bool
}

// compile returns nil if it has reported an error.
func compile(env *environment.EnvSet, o *check.Object, spec admissionv1.ValidatingAdmissionPolicySpec, report func(field string, err error)) *policy {
	composited, err := admissioncel.NewCompositedCompiler(env)
	if err != nil {
		report("", err)
		return nil
	}
	if spec.MatchConstraints == nil || len(spec.MatchConstraints.ResourceRules) == 0 {
		report("spec.matchConstraints.resourceRules", errors.New("a required field is missing"))
		return nil
	}
	c := &compiler{CompositedCompiler: composited, report: report, variables: map[string]reads{}}
	plain := admissioncel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil}
	full := admissioncel.OptionalVariableDeclarations{HasParams: plain.HasParams, HasAuthorizer: true}
	for i, v := range spec.Variables {
		result := c.CompileAndStoreVariable(expression{v.Expression, []*cel.Type{cel.AnyType}, v.Name}, full, environment.StoredExpressions)
		if result.Error != nil {
			c.fail(fmt.Sprintf("spec.variables[%d].expression", i), result.Error)
		}
		c.variables[v.Name] = c.readsOf(v.Expression)
	}

	var conditions, validations, messages, audits []string
	for _, condition := range spec.MatchConditions {
		conditions = append(conditions, condition.Expression)
	}
	for _, validation := range spec.Validations {
		validations, messages = append(validations, validation.Expression), append(messages, validation.MessageExpression)
	}
	for _, audit := range spec.AuditAnnotations {
		audits = append(audits, audit.ValueExpression)
	}
	p := &policy{
		object: o, spec: spec,
		conditions:  c.group("spec.matchConditions[%d].expression", conditions, full, cel.BoolType),
		validations: c.group("spec.validations[%d].expression", validations, full, cel.BoolType),
		messages:    c.group("spec.validations[%d].messageExpression", messages, plain, cel.StringType),
		audits:      c.group("spec.auditAnnotations[%d].valueExpression", audits, full, cel.StringType, cel.NullType),
	}
	if c.failed {
		return nil
	}
	return p
}

func (c *compiler) fail(field string, err error) {
	c.failed = true
	c.report(field, err)
}

func (c *compiler) group(field string, texts []string, declared admissioncel.OptionalVariableDeclarations, types ...*cel.Type) group {
	g := group{reads: make([]reads, len(texts))}
	expressions := make([]admissioncel.ExpressionAccessor, len(texts))
	for i, text := range texts {
		if text != "" {
			expressions[i], g.reads[i] = expression{text: text, types: types}, c.readsOf(text)
		}
	}
	g.ConditionEvaluator = c.CompileCondition(expressions, declared, environment.StoredExpressions)
	if len(g.CompilationErrors()) == 0 {
		return g
	}
	// The group's errors do not say which expression they are about.
	for i, e := range expressions {
		if e == nil {
			continue
		}
		if result := c.CompileCELExpression(e, declared, environment.StoredExpressions); result.Error != nil {
			c.fail(fmt.Sprintf(field, i), result.Error)
		}
	}
	return g
}

func (c *compiler) readsOf(text string) reads {
	parsed, issues := baseEnvironment().StoredExpressionsEnv().Parse(text)
	if issues.Err() != nil {
		return nil // compiling it reports that
	}
	return readsOf(ast.NavigateAST(parsed.NativeRep()), c.variables)
}
