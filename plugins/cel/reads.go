package main

import (
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
)

// reads lists the paths that an expression reads, such as object.spec.replicas.
// A variable stands for all that its own expression reads.
type reads [][]string

func readsOf(expression ast.NavigableExpr, variables map[string]reads) (found reads) {
	path := pathOf(expression)
	switch {
	case path == nil:
		for _, child := range expression.Children() {
			found = append(found, readsOf(child, variables)...)
		}
		return found
	case path[0] == "variables" && len(path) > 1:
		if named := variables[path[1]]; len(named) == 1 && len(named[0]) == 1 { // another name for the object
			return reads{slices.Concat(named[0], path[2:])}
		}
		return variables[path[1]]
	}
	return reads{path}
}

// pathOf returns the names of a chain of selections, or nil for anything else.
func pathOf(expression ast.Expr) []string {
	var operand ast.Expr
	var name string
	switch expression.Kind() {
	case ast.IdentKind:
		return []string{expression.AsIdent()}
	case ast.SelectKind:
		operand, name = expression.AsSelect().Operand(), expression.AsSelect().FieldName()
	case ast.CallKind:
		call := expression.AsCall()
		if slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName()) && call.Args()[1].Kind() == ast.LiteralKind {
			operand = call.Args()[0]
			name, _ = call.Args()[1].AsLiteral().Value().(string)
		}
	}
	if name == "" {
		return nil
	}
	if path := pathOf(operand); path != nil {
		return append(path, name)
	}
	return nil
}

func (r reads) under(prefix ...string) bool {
	return slices.ContainsFunc(r, func(path []string) bool {
		return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
	})
}

// needs returns an error if the expression reads something about the request that only a cluster knows.
func (r reads) needs(request request) error {
	switch {
	case r.under("authorizer"):
		return onlyAClusterKnows("the cluster's authorizer")
	case r.under("request", "userInfo"):
		return onlyAClusterKnows("the user who makes the request")
	case request.unknownHome() == "":
	case r.under("namespaceObject"), request.namespace == "" && (r.under("request", "namespace") || r.under("object", "metadata", "namespace")):
		return onlyAClusterKnows(request.unknownHome())
	}
	return nil
}

// field returns the deepest field of the object that the expression reads, and of
// several the last, since guards come first.
func (r reads) field() string {
	var deepest []string
	for _, path := range r {
		if path[0] == "object" && len(path) >= len(deepest) {
			deepest = path
		}
	}
	var field string
	for _, name := range deepest[min(1, len(deepest)):] {
		if strings.ContainsAny(name, "./") {
			field += "[" + name + "]"
		} else {
			field += "." + name
		}
	}
	return strings.TrimPrefix(field, ".")
}
