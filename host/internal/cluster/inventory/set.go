// Package inventory keeps the record of which objects belong to a set, in a
// parent Secret that follows the ApplySet specification.
package inventory

import (
	"crypto/sha256"
	"encoding/base64"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// NamePrefix starts the name of every set's parent and Lease.
const NamePrefix = "bulkhead-set-"

// Set names a group of objects.
type Set struct {
	Namespace, Name string
}

func (s Set) String() string { return s.Namespace + "/" + s.Name }

// Check refuses a set whose parent could not be created.
func (s Set) Check() error {
	if len(validation.IsDNS1123Label(s.Namespace)) > 0 {
		return problem.New("%q is not a valid namespace", s.Namespace).Hint("use at most 63 lower-case letters, digits and '-'")
	}
	if len(validation.IsDNS1123Subdomain(s.Name)) > 0 || len(s.ParentName()) > validation.DNS1123SubdomainMaxLength {
		return problem.New("%q is not a valid name for a set", s.Name).
			Hint("use at most %d lower-case letters, digits, '-' and '.'", validation.DNS1123SubdomainMaxLength-len(NamePrefix))
	}
	return nil
}

// ParentName returns the name of the set's Secret, and of its Lease.
func (s Set) ParentName() string { return NamePrefix + s.Name }

// ID returns the set's ApplySet id, which its parent and members carry.
func (s Set) ID() string { return secretApplySetID(s.Namespace, s.ParentName()) }

func secretApplySetID(namespace, name string) string {
	sum := sha256.Sum256([]byte(name + "." + namespace + ".Secret."))
	return "applyset-" + base64.RawURLEncoding.EncodeToString(sum[:]) + "-v1"
}
