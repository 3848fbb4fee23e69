package main

import (
	cryptorand "crypto/rand"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/bulkhead/bulkhead/abi/guest"
)

// A random value must stay the same from one revision to the next, although by then a lookup finds a
// password, and the chart draws fewer. So each call has a stream of its own, which is named by the
// line that makes the call and by the way there. A file's values are the same wherever it is included,
// so a checksum of it is that of the object.

var randomFunctions = []string{
	"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "shuffle", "uuidv4", "bcrypt", "htpasswd", "encryptAES",
	"genPrivateKey", "genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

// streams names the streams of one rendering.
type streams struct {
	release string
	sources map[string]string // of the templates, by file
	running []frame
	made    map[string][]reflect.Value // since a key takes seconds
}

// frame is a template that is running.
type frame struct {
	name   string
	data   any
	calls  map[string]int // by stream; those of one file share it
	file   bool
	lookup string // its latest
}

func generator() *rand.Rand {
	var seed [32]byte
	cryptorand.Read(seed[:])
	return rand.New(rand.NewChaCha8(seed))
}

// addTo replaces the random functions. Two of Helm's do not read crypto/rand.
func (s *streams) addTo(functions template.FuncMap) {
	functions["randInt"] = func(least, end int) int { return least + generator().IntN(end-least) }
	functions["shuffle"] = func(text string) string {
		runes := []rune(text)
		generator().Shuffle(len(runes), func(i, j int) { runes[i], runes[j] = runes[j], runes[i] })
		return string(runes)
	}
	plain := maps.Clone(functions)
	for _, name := range randomFunctions { // as the text of a tpl calls them
		functions[name] = s.atSite(name, plain[name])
	}
	// The patch in engine calls this once the templates are parsed.
	functions["bulkheadWatch"] = func(t *template.Template) func(string, any) func() {
		s.markSites(t, plain)
		return s.enter
	}
}

// markSites gives each call of a random function a function of its own.
func (s *streams) markSites(all *template.Template, plain template.FuncMap) {
	sites := template.FuncMap{}
	templates := all.Templates()
	slices.SortFunc(templates, func(a, b *template.Template) int { return strings.Compare(a.Name(), b.Name()) })
	for _, t := range templates {
		if t.Tree == nil {
			continue
		}
		source, twins := s.sources[t.ParseName], map[string]int{}
		eachIdentifier(t.Root, func(call *parse.IdentifierNode) {
			if !slices.Contains(randomFunctions, call.Ident) {
				return
			}
			at := min(int(call.Pos), len(source))
			rest, _, _ := strings.Cut(source[at:], "\n")
			site := call.Ident + " " + strings.TrimSpace(source[strings.LastIndex(source[:at], "\n")+1:at]+rest)
			twins[site]++
			name := fmt.Sprint(call.Ident, "_", len(sites))
			sites[name], call.Ident = s.atSite(fmt.Sprint(site, " ", t.Name(), twins[site]), plain[call.Ident]), name
		})
	}
	all.Funcs(sites)
}

func eachIdentifier(node parse.Node, do func(*parse.IdentifierNode)) {
	var children []parse.Node
	switch n := node.(type) {
	case *parse.IdentifierNode:
		do(n)
	case *parse.ListNode:
		if n != nil {
			children = n.Nodes
		}
	case *parse.PipeNode:
		for i := 0; n != nil && i < len(n.Cmds); i++ {
			children = append(children, n.Cmds[i].Args...)
		}
	case *parse.ActionNode:
		children = append(children, n.Pipe)
	case *parse.TemplateNode:
		children = append(children, n.Pipe)
	case *parse.ChainNode:
		children = append(children, n.Node)
	case *parse.IfNode:
		children = append(children, n.Pipe, n.List, n.ElseList)
	case *parse.RangeNode:
		children = append(children, n.Pipe, n.List, n.ElseList)
	case *parse.WithNode:
		children = append(children, n.Pipe, n.List, n.ElseList)
	}
	for _, child := range children {
		eachIdentifier(child, do)
	}
}

func (s *streams) enter(name string, data any) (leave func()) {
	_, isFile := s.sources[name]
	s.running = append(s.running, frame{name: name, data: data, file: isFile})
	return func() { s.running = s.running[:len(s.running)-1] }
}

// lookedUp notes a lookup. In a loop, the draw that follows it then has the same stream whatever the earlier ones found.
func (s *streams) lookedUp(what string) {
	if n := len(s.running); n > 0 {
		s.running[n-1].lookup = what
	}
}

// next returns the name of a call's stream.
func (s *streams) next(site string) string {
	name := site
	for i := len(s.running) - 1; i >= 0; i-- {
		f := &s.running[i]
		if name += fmt.Sprintf(" %q %q %s", f.name, f.lookup, arguments(f.data)); f.file {
			if f.calls == nil {
				f.calls = map[string]int{}
			}
			f.calls[name]++
			return fmt.Sprint(s.release, " ", name, " ", f.calls[name])
		}
	}
	return s.release + " " + name
}

// arguments returns the texts that a helper was given, such as the name of a password's key.
func arguments(data any) string {
	texts := map[string]string{}
	given, _ := data.(map[string]any)
	for key, value := range given {
		if text, ok := value.(string); ok {
			texts[key] = text
		}
	}
	return fmt.Sprintf("%q", texts)
}

func (s *streams) atSite(site string, function any) any {
	plain := reflect.ValueOf(function)
	return reflect.MakeFunc(plain.Type(), func(args []reflect.Value) []reflect.Value {
		stream := s.next(site)
		call := stream
		for _, arg := range args {
			call += fmt.Sprintf(" %#v", arg)
		}
		if s.made[call] == nil {
			if err := guest.ChooseRandom(stream); err != nil {
				panic(err) // which fails the template
			}
			s.made[call] = plain.Call(args)
		}
		return s.made[call]
	}).Interface()
}
