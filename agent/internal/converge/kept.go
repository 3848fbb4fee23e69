package converge

import "strings"

// Kept is a module or a package that we added, and that a reset leaves.
type Kept struct{ Kind, Name string }

const (
	keptModule  = "module"
	keptPackage = "package"
)

// String says, for a person, what remains.
func (k Kept) String() string {
	if k.Kind == keptModule {
		return "the module " + k.Name + ", which stays loaded until a reboot"
	}
	return "the package " + k.Name + ", and those that it needed"
}

// keptEndings are part of the journal's format, which stores a Kept as a sentence. They must never change.
var keptEndings = map[string]string{keptModule: ", which stays loaded until a reboot", keptPackage: ", and those that it needed"}

// MarshalText returns the journal's form.
func (k Kept) MarshalText() ([]byte, error) {
	return []byte("the " + k.Kind + " " + k.Name + keptEndings[k.Kind]), nil
}

// UnmarshalText reads the journal's form.
func (k *Kept) UnmarshalText(text []byte) error {
	k.Kind, k.Name, _ = strings.Cut(strings.TrimPrefix(string(text), "the "), " ")
	k.Name = strings.TrimSuffix(k.Name, keptEndings[k.Kind])
	return nil
}
