// Compare is a plugin that parses each text of its config twice, through the
// host and with kyaml's parser, and reports any difference.
package main

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/abi/guest"
	"github.com/bulkhead/bulkhead/plugins/internal/yamltree"
)

func main() {
	guest.Main(func(list *abi.ResourceList) error {
		var config struct{ Texts []string }
		if err := list.Config(&config); err != nil {
			return err
		}
		for _, text := range config.Texts {
			got, err := yamltree.Parse(guest.Request, []string{"# nothing", text})
			if err != nil {
				return err
			}
			want := &yaml.Node{}
			if yaml.NewDecoder(strings.NewReader(text)).Decode(want) != nil {
				want = nil
			}
			if got[0] != nil || !same(got[1], want) {
				list.Errorf(nil, "", "the trees of %q differ", text)
			} else if want != nil {
				list.Warnf(nil, "", "parsed")
			}
		}
		return nil
	})
}

func same(a, b *yaml.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	texts := func(n *yaml.Node) [6]string {
		return [6]string{n.Tag, n.Value, n.Anchor, n.HeadComment, n.LineComment, n.FootComment}
	}
	return a.Kind == b.Kind && a.Style == b.Style && a.Line == b.Line && texts(a) == texts(b) &&
		same(a.Alias, b.Alias) && slices.EqualFunc(a.Content, b.Content, same)
}
