package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fluxcd/pkg/envsubst"
	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/plugins/internal/delivery"
)

const optOut = "kustomize.toolkit.fluxcd.io/substitute"

type postBuild struct {
	Substitute         map[string]string
	SubstituteFrom     []reference
	SubstituteStrategy string
}

// variables are the post-build variables of one Kustomization.
type variables struct {
	reader *delivery.Reader
	values map[string]string
	open   bool // the cluster may have more
}

func (p postBuild) variables(r *delivery.Reader) (*variables, error) {
	v := &variables{reader: r, values: map[string]string{}}
	for _, ref := range p.SubstituteFrom {
		data, err := ref.data(r)
		if v.open = v.open || data == nil; err != nil {
			return nil, err
		}
		if slices.ContainsFunc(slices.Collect(maps.Values(data)), delivery.IsEncrypted) {
			r.Guess("the %s %s is encrypted, so its variables have stand-ins", ref.Kind, ref.Name)
		}
		for name, value := range data {
			if v.values[name] = value; delivery.IsEncrypted(value) {
				v.values[name] = delivery.StandIn(name)
			}
		}
	}
	maps.Copy(v.values, p.Substitute)
	isName := regexp.MustCompile(`^[_[:alpha:]]\w*$`).MatchString
	for _, name := range slices.Sorted(maps.Keys(v.values)) {
		if v.values[name] = strings.ReplaceAll(v.values[name], "\n", ""); !isName(name) {
			return nil, fmt.Errorf("postBuild: %q is not a variable's name\nhint: use letters, digits and _", name)
		}
	}
	return v, nil
}

// substitute works on each object's YAML, as Flux does, so a value can change a field's type.
func (p postBuild) substitute(r *delivery.Reader, objects []*delivery.Object) ([]*delivery.Object, error) {
	v, err := p.variables(r)
	if err != nil || len(v.values) == 0 && !v.open && p.SubstituteStrategy != "Always" {
		return objects, err
	}
	for _, o := range objects {
		text, err := json.Marshal(o.Object)
		if err == nil && (!bytes.Contains(text, []byte("$")) || o.Labels()[optOut] == "disabled" || o.Annotations()[optOut] == "disabled") {
			continue
		} else if err == nil {
			text, err = yaml.JSONToYAML(text)
		}
		if err == nil {
			text, err = v.fill(string(text))
		}
		if err == nil {
			text, err = yaml.YAMLToJSON(text)
		}
		if name := o.Kind() + " " + o.Name(); err != nil || o.UnmarshalJSON(text) != nil {
			return nil, fmt.Errorf("postBuild: %s: %w", name, cmp.Or(err, errors.New("it is no longer an object")))
		}
	}
	return objects, nil
}

func (v *variables) fill(text string) ([]byte, error) {
	for {
		var last string
		filled, err := envsubst.Eval(text, func(name string) (string, bool) {
			value, isSet := v.values[name]
			last = name
			return value, isSet
		})
		_, isSet := v.values[last]
		switch {
		case err == nil || last == "" || isSet:
			return []byte(filled), err
		case v.open:
			v.values[last] = delivery.StandIn(last)
		case isLenient():
			v.values[last] = ""
		default:
			return nil, fmt.Errorf("%w\nhint: set it, give it a default, or write $${%s} to keep the text; Flux refuses this since kustomize-controller 1.9", err, last)
		}
	}
}

// isLenient reports whether the repository installs a controller for which a variable that is not set is empty.
var isLenient = sync.OnceValue(func() bool {
	controller, _ := delivery.Find[json.RawMessage]("apps/v1", "Deployment", "", "kustomize-controller") // then it is a current one
	if controller == nil {
		return false
	} else if gate := regexp.MustCompile(`StrictPostBuildSubstitutions=(\w+)`).FindSubmatch(controller.Spec); gate != nil {
		return string(gate[1]) == "false"
	}
	return regexp.MustCompile(`kustomize-controller:v(0|1\.[0-8])\.`).Match(controller.Spec)
})
