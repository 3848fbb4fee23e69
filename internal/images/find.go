// Package images finds the images that objects would have a cluster pull.
package images

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"sigs.k8s.io/yaml"
)

// Image is a reference as it was written, and the first object that has it.
type Image struct {
	Reference string `json:"reference"`
	Object    string `json:"object"`
}

// Finder collects the images of several objects. Its zero value is ready.
type Finder struct {
	found  map[string]string // the object, by reference
	maybe  map[string]string // likewise, for references that count only if another image is in their registry
	object string
}

// Add looks through an object's JSON. Secrets are not read, since what is found is shown.
func (f *Finder) Add(object []byte) {
	var fields map[string]any
	_ = json.Unmarshal(object, &fields) // what is no object has no images
	metadata, _ := fields["metadata"].(map[string]any)
	if f.found == nil {
		f.found, f.maybe = map[string]string{}, map[string]string{}
	}
	if f.object = fmt.Sprint(fields["kind"], " ", metadata["name"]); !slices.Contains(notSearched, fmt.Sprint(fields["kind"])) {
		delete(fields, "status")
		f.walk(fields, "", 0)
	}
}

// Images returns the images found, sorted by reference.
func (f *Finder) Images() (all []Image) {
	found, registries := maps.Clone(f.found), map[string]bool{}
	for reference := range f.found {
		registries[registryOf(reference)] = true
	}
	for reference, object := range f.maybe {
		if registries[registryOf(reference)] {
			found[reference] = cmp.Or(found[reference], object)
		}
	}
	for _, reference := range slices.Sorted(maps.Keys(found)) {
		all = append(all, Image{reference, found[reference]})
	}
	return all
}

func (f *Finder) add(reference string) {
	if !noImage.MatchString(reference) {
		f.found[reference] = cmp.Or(f.found[reference], f.object)
	}
}

var noImage = regexp.MustCompile(`\.(?:png|jpe?g|gif|svg|webp|ico)$|:(?:[A-Z_]*TAG|[A-Z_]*VERSION|REPLACE_?ME|CHANGE_?ME)$`)

const (
	hostForm    = `(?:localhost|[a-z0-9][a-z0-9-]*(?:\.[a-z0-9-]+)+|[a-z0-9-]+:\d+)(?::\d+)?`
	pathForm    = `[a-z0-9]+(?:[._/-]+[a-z0-9]+)*`
	digestForm  = `@sha256:[0-9a-f]{64}`
	versionForm = `(?::\w[\w.-]*(?:` + digestForm + `)?|` + digestForm + `)`
)

var (
	// inText matches a run of characters that may be a reference, with all that would make it a URL or a pattern.
	inText    = regexp.MustCompile(`[^\s"'=,;\[\]()\\` + "`]+")
	versioned = regexp.MustCompile(`^(?:` + hostForm + `/)?` + pathForm + versionForm + `$`)
	qualified = regexp.MustCompile(`^` + hostForm + `/` + pathForm + versionForm + `?$`)
	numbered  = regexp.MustCompile(`:v?\d+\.\d+[\w.-]*$|:latest$|` + digestForm)
	registry  = regexp.MustCompile(`^(?:.*\.)?(?:docker\.io|quay\.io|gcr\.io|ghcr\.io|nvcr\.io|pkg\.dev|azurecr\.io|ecr\.aws|mcr\.microsoft\.com)$|(?:^|\.)(?:registry|harbor|cr|ecr|docker)\.`)

	section     = regexp.MustCompile(`^\s*\[[\w. -]+\]\s*\n`)
	imageKey    = regexp.MustCompile(`(?i)image|(?:^|[_-])img(?:$|[_-])`)
	namesWhole  = regexp.MustCompile(`(?i)images?$`)
	imageBefore = regexp.MustCompile(`(?i)(?:image[\w.-]*)["']?\s*[:=]?\s*["']?$`)
	placeholder = regexp.MustCompile(`[*?$<>{}|!%\s]|^[A-Z_-]+$|^(?:auto|-|none|placeholder)$|://`)
)

// notSearched are the kinds that name images which nothing pulls, and Secrets.
var notSearched = []string{"Secret", "ImageRepository", "ImagePolicy"}

// notPulled are the keys of text for people, and of copies.
var notPulled = []string{"description", "message", "example", "_example", "kubectl.kubernetes.io/last-applied-configuration"}

func registryOf(reference string) string {
	host, _, _ := strings.Cut(reference, "/")
	return host
}

const maxEmbedding = 3

// walk searches a value. key is the name of its field, flag or variable.
func (f *Finder) walk(value any, key string, embedding int) {
	switch value := value.(type) {
	case string:
		f.text(value, key, embedding)
	case []any:
		used := f.fromParts(settingsIn(value), true)
		for i, element := range value {
			if used[i] {
				continue
			} else if flag, _ := value[max(i-1, 0)].(string); i > 0 && strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") {
				f.walk(element, flag, embedding)
			} else {
				f.walk(element, key, embedding)
			}
		}
	case map[string]any:
		expandVariables(value)
		keys := slices.Sorted(maps.Keys(value))
		var settings []setting
		for i, inner := range keys {
			if text, isText := value[inner].(string); isText {
				settings = append(settings, setting{inner, text, i})
			}
		}
		joined, used := map[int]bool{}, ""
		if !strings.HasSuffix(strings.ToLower(key), "containers") {
			joined = f.fromParts(settings, false)
		}
		if len(joined) == 0 {
			used = f.fields(value, key)
		}
		for i, inner := range keys {
			named, _ := value["name"].(string)
			switch {
			case joined[i] || inner == used || slices.Contains(notPulled, inner):
			case inner == "value" && named != "":
				f.walk(value[inner], named, embedding)
			case imageKey.MatchString(key):
				f.walk(value[inner], key+" "+inner, embedding)
			default:
				f.walk(value[inner], inner, embedding)
			}
		}
	}
}

// fields finds an image that a map has as a container does, or in parts. It returns the key that it has used up.
func (f *Finder) fields(fields map[string]any, key string) string {
	text := func(keys ...string) (value, from string) {
		for _, key := range keys {
			if value, _ := fields[key].(string); value != "" {
				return value, key
			} else if number, isNumber := fields[key].(float64); isNumber {
				return strconv.FormatFloat(number, 'f', -1, 64), key
			}
		}
		return "", ""
	}
	image, from := text("image", "baseImage")
	if isContainer := strings.HasSuffix(strings.ToLower(key), "containers") && fields["name"] != nil; isContainer || key == "image" && fields["reference"] != nil {
		if image, from = text("image", "reference"); image != "" && !placeholder.MatchString(image) {
			f.add(image)
		}
		return from
	}
	repository, repositoryFrom := text("repository", "repo", "newName")
	if image == "" && !imageKey.MatchString(key) || versioned.MatchString(image) {
		return ""
	} else if image == "" && repository == "" {
		image, from = text("name")
	} else if name, _ := text("name"); from == "" {
		// With no more than an owner in it, the repository is a prefix of the name.
		if from = repositoryFrom; from != "newName" && strings.EqualFold(key, "image") && (!strings.Contains(repository, "/") || qualified.MatchString(repository) && strings.Count(repository, "/") == 1) && path.Base(repository) != name {
			image = name
		}
	}
	host, _ := text("registry", "hub")
	reference := path.Join(host, repository, image)
	if tag, _ := text("tag", "newTag", "version"); strings.HasPrefix(tag, "sha256:") {
		reference += "@" + tag
	} else if tag != "" {
		reference += ":" + tag
	}
	if digest, _ := text("digest", "sha"); digest != "" {
		reference += "@sha256:" + strings.TrimPrefix(digest, "sha256:")
	}
	if versioned.MatchString(reference) && (strings.Contains(reference, "/") || imageKey.MatchString(key)) || from == "image" && untagged.MatchString(reference) && strings.Contains(reference, "/") {
		f.add(reference)
		return from
	}
	return ""
}

// text looks through a value, or through the settings that it holds.
func (f *Finder) text(text, key string, embedding int) {
	if !strings.ContainsAny(text, ":@") {
		if namesWhole.MatchString(key) && !strings.Contains(strings.ToLower(key), "base") && qualified.MatchString(text) && registry.MatchString(registryOf(text)) {
			f.add(text)
		}
		return
	}
	if isSettings := strings.Contains(text, "\n") || strings.HasPrefix(text, "{") || strings.HasPrefix(text, "["); isSettings && embedding < maxEmbedding && imageKey.MatchString(text) {
		for document := range strings.SplitSeq(text, "\n---") {
			var settings any
			if yaml.Unmarshal([]byte(numericTag.ReplaceAllString(document, `$1"$2"`)), &settings) == nil {
				// An INI file's first section parses as a list.
				if _, isText := settings.(string); !isText && !section.MatchString(document) {
					f.walk(settings, key, embedding+1)
					continue
				}
			}
			f.words(document, key)
		}
		return
	}
	f.words(text, key)
}

var (
	numericTag = regexp.MustCompile(`(?im)((?:tag|version): +)(\d+\.\d+) *$`) // which as a number would lose a 0
	wrapping   = regexp.MustCompile(`(?i)<[\w:-]*image[\w-]*>|\bdocker://`)
)

func (f *Finder) words(text, key string) {
	text = strings.ReplaceAll(wrapping.ReplaceAllString(text, " image: "), "</", " </")
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, at := range inText.FindAllStringIndex(line, -1) {
			word := strings.TrimRight(line[at[0]:at[1]], ".")
			if !strings.ContainsAny(word, ":@") || !versioned.MatchString(word) {
				continue
			}
			isNamed := imageKey.MatchString(key) && !strings.Contains(strings.ReplaceAll(strings.TrimSpace(text), ", ", ","), " ") || imageBefore.MatchString(line[max(0, at[0]-64):at[0]])
			switch isQualified := qualified.MatchString(word); {
			case isNamed && (isQualified || strings.Contains(word, "/") || !hostAndPort.MatchString(word) || namesWhole.MatchString(key) && word == text && plainName.MatchString(word)):
				f.add(word)
			case isQualified && (numbered.MatchString(word) || registry.MatchString(registryOf(word))):
				f.add(word)
			case isQualified:
				f.maybe[word] = cmp.Or(f.maybe[word], f.object)
			}
		}
	}
}

var plainName = regexp.MustCompile(`^[a-z][a-z0-9-]*:\d+$`)

var hostAndPort = regexp.MustCompile(`^[^:]*[.-][^:]*:\d{2,5}$|:\d{4,5}$|^sha256:|^[\d.]*:`)

// Normal returns the same string for all spellings of a reference. With a digest, the tag does not count.
func Normal(reference string) string {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return reference
	}
	return parsed.Name()
}

// Match reports whether a reference matches any of the patterns, in which * stands for any text.
func Match(patterns []string, reference string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		whole := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		return whole.MatchString(reference) || whole.MatchString(strings.TrimPrefix(Normal(reference), "index.")) || Normal(pattern) == Normal(reference)
	})
}
