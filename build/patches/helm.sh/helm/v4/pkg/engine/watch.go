//go:build ignore

// Reason: the plugin gives each place that draws a random value a stream of its
// own, so it must see the parsed templates, and which of them is running.

//patch:wrap engine.go includeFun tplFun
//patch:edit engine.go `make(map[string]string, len(keys))` `afterParsing(t, e.CustomTemplateFuncs)`
//patch:edit engine.go `t.ExecuteTemplate(&buf, filename, vals)` `executeFile(t, &buf, filename, vals)`
package engine

import (
	"io"
	"text/template"
)

// onEnter comes from one of the plugin's functions, so that the plugin also builds without this patch.
var onEnter func(name string, data any) (leave func())

func afterParsing(t *template.Template, functions template.FuncMap) map[string]string {
	onEnter = functions["bulkheadWatch"].(func(*template.Template) func(string, any) func())(t)
	return map[string]string{}
}

func executeFile(t *template.Template, w io.Writer, name string, data any) error {
	defer onEnter(name, data)()
	return t.ExecuteTemplate(w, name, data)
}

func watched(run func(string, any) (string, error)) func(string, any) (string, error) {
	return func(name string, data any) (string, error) {
		defer onEnter(name, data)()
		return run(name, data)
	}
}

func includeFun(t *template.Template, depths map[string]int) func(string, any) (string, error) {
	return watched(upstreamIncludeFun(t, depths))
}

func tplFun(t *template.Template, depths map[string]int, strict bool) func(string, any) (string, error) {
	return watched(withoutCloning(t, upstreamTplFun(t, depths, strict)))
}
