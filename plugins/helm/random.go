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
	values  map[string]any             // the chart's
	places  map[uintptr]string         // the path of each map among them, once it is needed
}

// frame is a template that is running.
type frame struct {
	name   string
	data   any
	calls  map[string]int // by stream; those of one file share it
	file   bool
	lookup string         // its latest
	tpl    string         // the action that is running, if that calls tpl
	loops  map[int]string // the item that each is at, by its position in the file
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
	sites, lists := template.FuncMap{}, []*parse.ListNode{}
	templates := all.Templates()
	slices.SortFunc(templates, func(a, b *template.Template) int { return strings.Compare(a.Name(), b.Name()) })
	for _, t := range templates {
		if t.Tree == nil {
			continue
		}
		source, twins := s.sources[t.ParseName], map[string]int{}
		eachNode(t.Root, func(node parse.Node) {
			if list, isList := node.(*parse.ListNode); isList && list != nil {
				lists = append(lists, list)
			}
			call, isCall := node.(*parse.IdentifierNode)
			if !isCall || !slices.Contains(randomFunctions, call.Ident) {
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
	inValues := holdsText(s.values, func(text string) bool {
		return strings.Contains(text, "{{") && slices.ContainsFunc(randomFunctions, func(name string) bool { return strings.Contains(text, name) })
	})
	if len(sites) > 0 || inValues {
		twins := map[string]int{}
		for _, list := range lists {
			if s.markLoops(list, sites); inValues {
				s.markTpl(list, sites, twins)
			}
		}
	}
	all.Funcs(sites)
}

// markLoops has each loop in a list say which item it is at. So a user's password stays theirs when another is added.
func (s *streams) markLoops(list *parse.ListNode, functions template.FuncMap) {
	for i, node := range slices.Backward(list.Nodes) {
		loop, isLoop := node.(*parse.RangeNode)
		if !isLoop {
			continue
		}
		note := func(names ...any) string {
			if n := len(s.running); n > 0 && len(names) > 0 {
				s.running[n-1].loops[int(loop.Pos)] = itemName(names)
			} else if n > 0 { // the loop has ended
				delete(s.running[n-1].loops, int(loop.Pos))
			}
			return ""
		}
		names := []parse.Node{&parse.DotNode{}}
		if len(loop.Pipe.Decl) == 2 {
			names = []parse.Node{loop.Pipe.Decl[0], names[0]}
		}
		loop.List.Nodes = slices.Insert(loop.List.Nodes, 0, action(functions, note, names...))
		list.Nodes = slices.Insert(list.Nodes, i+1, action(functions, note))
	}
}

// markTpl has each action that calls tpl say so, since the text that it runs has no line of its own.
func (s *streams) markTpl(list *parse.ListNode, functions template.FuncMap, twins map[string]int) {
	note := func(site string) parse.Node {
		return action(functions, func() string {
			if n := len(s.running); n > 0 {
				s.running[n-1].tpl = site
			}
			return ""
		})
	}
	for i, node := range slices.Backward(list.Nodes) {
		calls := false
		if _, isAction := node.(*parse.ActionNode); isAction {
			eachNode(node, func(inner parse.Node) {
				call, isCall := inner.(*parse.IdentifierNode)
				calls = calls || isCall && call.Ident == "tpl"
			})
		}
		if calls {
			text := node.String()
			twins[text]++
			list.Nodes = slices.Replace(list.Nodes, i, i+1, note(fmt.Sprint(text, twins[text])), node, note(""))
		}
	}
}

// action returns a call of a function, which it adds to the functions.
func action(functions template.FuncMap, function any, args ...parse.Node) parse.Node {
	name := fmt.Sprint("note_", len(functions))
	functions[name] = function
	command := &parse.CommandNode{Args: append([]parse.Node{parse.NewIdentifier(name)}, args...)}
	return &parse.ActionNode{Pipe: &parse.PipeNode{Cmds: []*parse.CommandNode{command}}}
}

// itemName returns the first of a key and an item that is a text or has a name. Other items go by their order.
func itemName(candidates []any) string {
	for _, candidate := range candidates {
		fields, _ := candidate.(map[string]any)
		for _, name := range []any{candidate, fields["name"], fields["username"], fields["user"]} {
			if text, isText := name.(string); isText {
				return fmt.Sprintf("%q", text)
			}
		}
	}
	return ""
}

func eachNode(node parse.Node, do func(parse.Node)) {
	each := func(children ...parse.Node) {
		for _, child := range children {
			eachNode(child, do)
		}
	}
	do(node)
	switch n := node.(type) {
	case *parse.ListNode:
		if n != nil {
			each(n.Nodes...)
		}
	case *parse.PipeNode:
		for i := 0; n != nil && i < len(n.Cmds); i++ {
			each(n.Cmds[i].Args...)
		}
	case *parse.ActionNode:
		each(n.Pipe)
	case *parse.TemplateNode:
		each(n.Pipe)
	case *parse.ChainNode:
		each(n.Node)
	case *parse.IfNode:
		each(n.Pipe, n.List, n.ElseList)
	case *parse.RangeNode:
		each(n.Pipe, n.List, n.ElseList)
	case *parse.WithNode:
		each(n.Pipe, n.List, n.ElseList)
	}
}

func (s *streams) enter(name string, data any) (leave func()) {
	_, isFile := s.sources[name]
	s.running = append(s.running, frame{name: name, data: data, file: isFile, loops: map[int]string{}})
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
		for _, at := range slices.Sorted(maps.Keys(f.loops)) {
			name += f.loops[at]
		}
		if !f.file || len(f.loops) > 0 { // elsewhere in a file, the line tells the draws apart
			name += fmt.Sprintf(" %q", f.lookup)
		}
		if name += fmt.Sprintf(" %q %q %s", f.name, f.tpl, s.arguments(f.data)); f.file {
			if f.calls == nil {
				f.calls = map[string]int{}
			}
			f.calls[name]++
			return fmt.Sprint(s.release, " ", name, " ", f.calls[name])
		}
	}
	return s.release + " " + name
}

// arguments returns the texts that a helper was given, such as the name of a password's key. For a part of
// the values it returns the path, so that an edit of a setting beside the password changes nothing.
func (s *streams) arguments(data any) string {
	if s.places == nil {
		s.places = map[uintptr]string{}
		s.notePlaces(s.values, ".")
	}
	texts := map[string]string{}
	given, _ := data.(map[string]any)
	if place, found := s.places[reflect.ValueOf(given).Pointer()]; found {
		return place
	}
	for key, value := range given {
		if text, ok := value.(string); ok {
			texts[key] = text
		}
	}
	return fmt.Sprintf("%q", texts)
}

func (s *streams) notePlaces(value any, place string) {
	switch value := value.(type) {
	case map[string]any:
		if at := reflect.ValueOf(value).Pointer(); at != 0 && s.places[at] == "" {
			s.places[at] = place
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			s.notePlaces(value[key], place+"/"+key)
		}
	case []any:
		for _, item := range value {
			if name := itemName([]any{item}); name != "" {
				s.notePlaces(item, place+"/"+name)
			}
		}
	}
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
