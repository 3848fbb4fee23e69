// Package secret hides the values of Secrets in text, wherever they turn up:
// in a server's error, a plugin's log, or an object of another kind.
package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/object"
)

// Placeholder stands where a value was.
const Placeholder = "***"

// LastApplied is the annotation in which kubectl repeats a whole manifest.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

const (
	// minValue is the length of the shortest text that is searched for. Hiding
	// every "1" or "no" would ruin a message and give the value away as well.
	minValue = 4
	// minPart is the same bound for a piece of a value, such as one line.
	minPart = 8
)

// Masker replaces the values that it has learned. The zero value is ready to
// use, and it is safe for concurrent use.
type Masker struct {
	mu sync.Mutex
	// byPrefix holds every spelling under its first minValue bytes, so that
	// masking costs one look-up for each byte of text.
	byPrefix map[string][]string
	unsorted map[string]bool // the prefixes that were added to since the last Mask
	// starts has a bit for the first two bytes of each spelling, which spares most of those look-ups.
	starts *[1 << 16 / 64]uint64
}

// Learn remembers the data and stringData values of the Secrets among objects,
// even of Secrets that a server would refuse. It skips other kinds unread.
func (m *Masker) Learn(objects ...object.Object) {
	for _, obj := range objects {
		if obj.Kind == "Secret" && object.Group(obj.APIVersion) == "" {
			m.learnSecret(obj.JSON)
		}
	}
}

// LearnValues remembers values that are in no Secret yet, such as those of a file that
// has just been decrypted.
func (m *Masker) LearnValues(values ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, value := range values {
		m.addValue(value)
	}
}

// LearnFrom remembers all that another Masker has learned.
func (m *Masker) LearnFrom(other *Masker) {
	if other == nil || other == m {
		return
	}
	other.mu.Lock()
	defer other.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, spellings := range other.byPrefix {
		for _, text := range spellings {
			m.add(text, minValue)
		}
	}
}

func (m *Masker) learnSecret(raw []byte) {
	var secret struct {
		Metadata struct {
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
		Data       map[string]json.RawMessage `json:"data"`
		StringData map[string]json.RawMessage `json:"stringData"`
	}
	// A field of the wrong type is skipped and the others are still filled in.
	_ = json.Unmarshal(raw, &secret)

	m.mu.Lock()
	for _, value := range secret.StringData {
		for _, text := range scalars(value) {
			m.addValue(text)
		}
	}
	for _, value := range secret.Data {
		for _, text := range scalars(value) {
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
				m.add(text, minValue)
				text = string(plain)
			}
			m.addValue(text)
		}
	}
	m.mu.Unlock()

	if earlier := secret.Metadata.Annotations[LastApplied]; earlier != "" {
		m.learnSecret([]byte(earlier))
	}
}

// scalars returns the strings and numbers within a JSON value.
func scalars(raw json.RawMessage) []string {
	var found []string
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return found
		}
		switch token := token.(type) {
		case string:
			found = append(found, token)
		case json.Number:
			found = append(found, token.String())
		}
	}
}

// addValue adds the spellings under which programs print a value.
func (m *Masker) addValue(value string) {
	m.add(base64.StdEncoding.EncodeToString([]byte(value)), minValue)
	for _, text := range []string{value, strings.TrimSpace(value)} {
		if len(text) < minValue {
			continue
		}
		m.add(text, minValue)
		asJSON, _ := json.Marshal(text) // a string always encodes
		for _, quoted := range []string{string(asJSON), strconv.Quote(text)} {
			m.add(quoted[1:len(quoted)-1], minValue)
		}
	}
	// YAML and loggers indent or prefix each line.
	for line := range strings.Lines(value) {
		m.add(strings.TrimSpace(line), minPart)
	}
	// Within longer base64, such as that of "user:password", a value has one
	// of three spellings, by its offset.
	for skip := range min(3, len(value)) {
		rest := value[skip:]
		m.add(base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])), minPart)
	}
}

func (m *Masker) add(text string, shortest int) {
	if len(text) < shortest {
		return
	}
	if m.byPrefix == nil {
		m.byPrefix, m.unsorted, m.starts = map[string][]string{}, map[string]bool{}, new([1 << 16 / 64]uint64)
	}
	word, bit := startOf(text)
	m.starts[word] |= bit
	prefix := text[:minValue]
	m.byPrefix[prefix], m.unsorted[prefix] = append(m.byPrefix[prefix], text), true
}

func startOf(text string) (word int, bit uint64) {
	pair := int(text[0])<<8 | int(text[1])
	return pair / 64, 1 << (pair % 64)
}

// longest returns the length of the longest of the sorted values that text starts with, or 0.
func longest(values []string, text string) int {
	for {
		at, found := slices.BinarySearch(values, text)
		if found {
			return len(text)
		} else if at == 0 {
			return 0
		}
		// Any value that is a prefix of text is also a prefix of the value that sorts just before text.
		before, shared := values[at-1], 0
		for shared < len(before) && before[shared] == text[shared] {
			shared++
		}
		text = text[:shared]
	}
}

func (m *Masker) isEmpty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.byPrefix) == 0
}

// Mask returns text with each learned value, plain, quoted or in base64,
// replaced by Placeholder. Values that overlap become one Placeholder. A value
// of fewer than four bytes is hidden only in its base64 form.
func (m *Masker) Mask(text string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.byPrefix) == 0 {
		return text
	}
	for prefix := range m.unsorted {
		slices.Sort(m.byPrefix[prefix])
		m.byPrefix[prefix] = slices.Compact(m.byPrefix[prefix])
	}
	clear(m.unsorted)

	var masked strings.Builder
	done := 0 // text[:done] is copied or hidden
	for i := 0; i+minValue <= len(text); i++ {
		if word, bit := startOf(text[i:]); m.starts[word]&bit == 0 {
			continue
		}
		end := i + longest(m.byPrefix[text[i:i+minValue]], text[i:])
		if end <= max(i, done) {
			continue
		}
		if i >= done {
			masked.WriteString(text[done:i])
			masked.WriteString(Placeholder)
		}
		done = end
	}
	if done == 0 {
		return text
	}
	return masked.String() + text[done:]
}
