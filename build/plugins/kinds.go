package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const kindsFile = "plugins/internal/kindtable/data/kinds.txt"

// apiPackages are patterns for the packages with Kubernetes' types, by module.
var apiPackages = map[string]string{
	"k8s.io/api":                     "*/v*",
	"k8s.io/apimachinery":            "pkg/apis/meta/v1",
	"k8s.io/apiextensions-apiserver": "pkg/apis/apiextensions/v*",
	"k8s.io/kube-aggregator":         "pkg/apis/apiregistration/v*",
}

// writeKinds writes the table that plugins/internal/kindtable reads and describes.
// It comes from the sources, since only their comments say what is required, and
// since the types themselves would double the size of a module.
func writeKinds() error {
	var table []byte
	for _, module := range slices.Sorted(maps.Keys(apiPackages)) {
		root, err := download(module)
		if err != nil {
			return err
		}
		dirs, _ := filepath.Glob(filepath.Join(root, apiPackages[module])) // the patterns are well formed
		for _, dir := range dirs {
			p, err := readAPIPackage(dir)
			if err != nil {
				return err
			}
			table = p.appendTo(table)
		}
	}
	return os.WriteFile(kindsFile, table, 0o644)
}

type apiType struct {
	Is     string              `json:"is,omitempty"`
	Enum   []string            `json:"enum,omitempty"`
	Embeds []string            `json:"embeds,omitempty"`
	Fields map[string]apiField `json:"fields,omitempty"`

	markers map[string]string
}

type apiField struct {
	Type     string          `json:"type"`
	Pointer  bool            `json:"pointer,omitempty"`
	Omit     bool            `json:"omit,omitempty"`
	OmitZero bool            `json:"omitZero,omitempty"`
	Required bool            `json:"required,omitempty"`
	Default  json.RawMessage `json:"default,omitempty"`
}

type apiPackage struct {
	name      string // the last two elements of its path: "apps/v1"
	group     string
	types     map[string]*apiType
	constants map[string][]string // by type
	custom    map[string]bool     // the types that decode themselves
	removed   map[string]string   // the release that stops serving a kind
}

var removal = regexp.MustCompile(`\(in \*(\w+)\) APILifecycleRemoved\(\).*\s+return (\d+), (\d+)`)

func readAPIPackage(dir string) (*apiPackage, error) {
	p := &apiPackage{
		name:  shortPath(filepath.ToSlash(dir)),
		types: map[string]*apiType{}, constants: map[string][]string{}, custom: map[string]bool{}, removed: map[string]string{},
	}
	names, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, name := range names {
		base := filepath.Base(name)
		isLifecycle := base == "zz_generated.prerelease-lifecycle.go"
		if !isLifecycle && (strings.Contains(base, "generated") || strings.HasSuffix(base, "_test.go")) {
			continue
		}
		source, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if isLifecycle {
			for _, match := range removal.FindAllStringSubmatch(string(source), -1) {
				p.removed[match[1]] = match[2] + "." + match[3]
			}
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		p.read(file)
	}
	return p, nil
}

func shortPath(importPath string) string {
	return path.Join(path.Base(path.Dir(importPath)), path.Base(importPath))
}

func (p *apiPackage) read(file *ast.File) {
	imports := map[string]string{"": p.name}
	for _, imported := range file.Imports {
		importPath, _ := strconv.Unquote(imported.Path.Value) // it parsed
		imports[cmp.Or(imported.Name, ast.NewIdent(path.Base(importPath))).Name] = shortPath(importPath)
	}
	previous := file.Package
	for _, declaration := range file.Decls {
		// A type's markers may stand apart from its doc comment.
		above := slices.DeleteFunc(slices.Clone(file.Comments), func(c *ast.CommentGroup) bool {
			return c.Pos() < previous || c.Pos() > declaration.Pos()
		})
		previous = declaration.End()
		if _, name := nameOf(declaration); strings.HasSuffix(name, ".UnmarshalJSON") {
			p.custom[strings.TrimSuffix(name, ".UnmarshalJSON")] = true
		}
		general, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range general.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				p.types[spec.Name.Name] = readType(spec.Type, imports)
				p.types[spec.Name.Name].markers = markers(above...)
			case *ast.ValueSpec:
				p.readConstant(spec)
			}
		}
	}
}

func (p *apiPackage) readConstant(spec *ast.ValueSpec) {
	if len(spec.Values) != 1 {
		return
	}
	of, value := spec.Type, spec.Values[0]
	if conversion, ok := value.(*ast.CallExpr); ok && len(conversion.Args) == 1 {
		of, value = conversion.Fun, conversion.Args[0]
	}
	text := "?" // a value that is no literal, so the type's values are not known
	if literal, ok := value.(*ast.BasicLit); ok {
		text, _ = strconv.Unquote(literal.Value)
	}
	if name, ok := of.(*ast.Ident); ok {
		p.constants[name.Name] = append(p.constants[name.Name], text)
	} else if spec.Names[0].Name == "GroupName" {
		p.group = text
	}
}

func markers(comments ...*ast.CommentGroup) map[string]string {
	found := map[string]string{}
	for _, comment := range comments {
		for line := range strings.Lines(comment.Text()) {
			if marker, ok := strings.CutPrefix(strings.TrimSpace(line), "+"); ok {
				name, value, _ := strings.Cut(marker, "=")
				found[name] = cmp.Or(value, "set")
			}
		}
	}
	return found
}

func readType(expression ast.Expr, imports map[string]string) *apiType {
	structure, ok := expression.(*ast.StructType)
	if !ok {
		return &apiType{Is: typeName(expression, imports)}
	}
	t := &apiType{Fields: map[string]apiField{}}
	for _, field := range structure.Fields.List {
		var tag string
		if field.Tag != nil {
			tag, _ = strconv.Unquote(field.Tag.Value)
		}
		options := strings.Split(reflect.StructTag(tag).Get("json"), ",")
		f := apiField{Type: typeName(field.Type, imports), Omit: slices.Contains(options[1:], "omitempty"), OmitZero: slices.Contains(options[1:], "omitzero")}
		_, f.Pointer = field.Type.(*ast.StarExpr)
		marked := markers(field.Doc)
		f.Required = marked["required"] != "" || marked["optional"] == "" && !f.Omit && !f.OmitZero
		if json.Valid([]byte(marked["default"])) {
			f.Default = json.RawMessage(marked["default"])
		}
		if name := options[0]; name != "" && name != "-" {
			t.Fields[name] = f
		} else if name == "" && field.Names == nil {
			t.Embeds = append(t.Embeds, f.Type)
		}
	}
	return t
}

// foreign are the types that JSON holds in a form of their own.
var foreign = map[string]string{
	"api/resource.Quantity": "quantity", "util/intstr.IntOrString": "intOrString", "pkg/types.UID": "string", "pkg/types.NodeName": "string",
	"meta/v1.Time": "time", "meta/v1.MicroTime": "time", "meta/v1.Duration": "string", "pkg/runtime.RawExtension": "any",
}

func typeName(expression ast.Expr, imports map[string]string) string {
	var name string
	switch e := expression.(type) {
	case *ast.StarExpr:
		return typeName(e.X, imports)
	case *ast.ArrayType:
		return strings.Replace("[]"+typeName(e.Elt, imports), "[]byte", "bytes", 1)
	case *ast.MapType:
		return "{}" + typeName(e.Value, imports)
	case *ast.SelectorExpr:
		name = imports[fmt.Sprint(e.X)] + "." + e.Sel.Name
	case *ast.Ident:
		if name = e.Name; e.IsExported() {
			name = imports[""] + "." + name
		}
	}
	return cmp.Or(foreign[name], name, "any")
}

func (p *apiPackage) appendTo(table []byte) []byte {
	for _, name := range slices.Sorted(maps.Keys(p.types)) {
		t := p.types[name]
		if p.custom[name] {
			t = &apiType{Is: "any"}
		}
		if values := p.constants[name]; t.markers["enum"] != "" && !slices.Contains(values, "?") {
			t.Enum = slices.Compact(slices.Sorted(slices.Values(values)))
		}
		encoded, _ := json.Marshal(t) // its defaults are valid
		table = fmt.Appendf(table, "type\t%s.%s\t%s\n", p.name, name, encoded)
		if t.markers["genclient"] != "" {
			table = fmt.Appendf(table, "kind\t%s\t%s\t%t\t%s\t%s.%[2]s\n",
				path.Join(p.group, path.Base(p.name)), name, t.markers["genclient:nonNamespaced"] == "", p.removed[name], p.name)
		}
	}
	return table
}
