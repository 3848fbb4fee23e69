package main

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/bulkhead/bulkhead/plugins/internal/charts"
)

// Without the grant, the sandbox's randomness is the same for everyone. So the
// random functions give stand-ins, and a chart that calls one is rendered again
// with others. What differs has a random value in it, however that was
// transformed on its way. No key is ever computed, which in Wasm takes seconds.

// randomness is what two renderings told of it.
type randomness struct {
	called  map[string]bool
	other   map[charts.Document]bool // nil if nothing was called
	reached []string                 // the templates of kept objects
}

func (r *release) renderWatchingRandomness() (rendering, *randomness, error) {
	random := &randomness{called: map[string]bool{}}
	if hasGrant := !time.Now().Equal(time.Date(2022, time.January, 1, 0, 0, 0, 0, time.UTC)); hasGrant {
		first, err := r.render(inOrder(), !r.SkipSchemaValidation)
		return first, random, err
	}
	first, err := r.render(random.standIns(0), !r.SkipSchemaValidation)
	if err != nil || len(random.called) == 0 {
		return first, random, err
	}
	second, err := r.render(random.standIns(1), false)
	random.other = map[charts.Document]bool{}
	counts := map[string]int{}
	for _, d := range first.documents {
		counts[d.Template]++
	}
	for _, d := range second.documents {
		random.other[d.Document] = true
		if counts[d.Template]--; counts[d.Template] < 0 && d.installs() { // chance decides whether it is there
			random.reached = append(random.reached, d.Template)
		}
	}
	return first, random, err
}

func (r *randomness) reaches(d document) bool { return r.other != nil && !r.other[d.Document] }

func (r *randomness) keep(d document) {
	if r.reaches(d) {
		r.reached = append(r.reached, d.Template)
	}
}

func (r *randomness) err(of *release) error {
	if len(r.reached) == 0 {
		return nil
	}
	return fmt.Errorf("a random value (from %s) reaches an object of the chart %s, and in the sandbox it would be the same for everyone:\n  %s\n"+
		"hint: supply the value in the chart's values, or name an existing Secret there\n"+
		"hint: or grant random = true to the step in plugins.toml; the value then changes on each apply",
		strings.Join(slices.Sorted(maps.Keys(r.called)), ", "), of.chart.Name(), strings.Join(slices.Compact(slices.Sorted(slices.Values(r.reached))), "\n  "))
}

// inOrder replaces the two functions whose order is left to chance in Helm.
func inOrder() template.FuncMap {
	return template.FuncMap{
		"keys": func(tables ...map[string]any) []string {
			keys := []string{}
			for _, table := range tables {
				keys = append(keys, slices.Sorted(maps.Keys(table))...)
			}
			return keys
		},
		"values": func(table map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(table)) {
				values = append(values, table[key])
			}
			return values
		},
	}
}

type certificate struct{ Cert, Key string }

// standIns returns the functions for the first or the second rendering.
func (r *randomness) standIns(pass int) template.FuncMap {
	functions := inOrder()
	letter, digit := "ab"[pass:pass+1], "12"[pass:pass+1]
	for name, unit := range map[string]string{"randAlphaNum": letter, "randAlpha": letter, "randAscii": letter, "randNumeric": digit} {
		functions[name] = func(n int) string { r.called[name] = true; return strings.Repeat(unit, max(n, 0)) }
	}
	secret := strings.Repeat(letter, 32)
	for _, name := range []string{"genPrivateKey", "bcrypt", "htpasswd", "encryptAES"} {
		functions[name] = func(...any) string { r.called[name] = true; return secret }
	}
	for _, name := range []string{"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey"} {
		functions[name] = func(...any) certificate { r.called[name] = true; return certificate{secret, secret} }
	}
	functions["uuidv4"] = func() string {
		r.called["uuidv4"] = true
		return strings.ReplaceAll("xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx", "x", letter)
	}
	functions["randBytes"] = func(n int) string {
		r.called["randBytes"] = true
		return base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, max(n, 0))))
	}
	functions["randInt"] = func(least, end int) int { r.called["randInt"] = true; return []int{least, end - 1}[pass] }
	functions["shuffle"] = func(text string) string {
		r.called["shuffle"] = true
		runes := []rune(text)
		first := min(pass, len(runes))
		return string(runes[first:]) + string(runes[:first])
	}
	return functions
}
