package config

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
)

func isAtLeast(written, least string) bool {
	parsed, err := version.ParseGeneric(written)
	return err == nil && parsed.AtLeast(version.MustParseGeneric(least))
}

// pauseVersion returns the tag of the pause image that a release's kubeadm asks for.
func pauseVersion(kubernetes string) string {
	switch {
	case isAtLeast(kubernetes, "1.36"):
		return "3.10.2"
	case isAtLeast(kubernetes, "1.34"):
		return "3.10.1"
	}
	return "3.10"
}

// VersionsOf returns the versions in a config whose defaults are filled in.
func VersionsOf(c node.Config, facts node.Facts) bundle.Versions {
	return bundle.Versions{
		Kubernetes: c.Cluster.Version, Containerd: c.CRI.Containerd.Version, Runc: c.CRI.Runc.Version, CNI: c.CNI.PluginVersion, SandboxImage: c.CRI.SandboxImage, Glibc: facts.Glibc,
	}
}

// HeldTo gives a config a bundle's versions where it names none, and refuses one that names others.
func HeldTo(c node.Config, made bundle.Versions) (node.Config, error) {
	var m mistakes
	hold := func(field string, named *string, held string) {
		m.require(*named == "" || held == "" || made.Assumed || strings.TrimPrefix(*named, "v") == strings.TrimPrefix(held, "v"), field, "it is %s, and the bundle was made for %s", *named, held)
		*named = cmp.Or(*named, held)
	}
	hold("Cluster.Version", &c.Cluster.Version, made.Kubernetes)
	hold("CRI.Containerd.Version", &c.CRI.Containerd.Version, made.Containerd)
	hold("CRI.Runc.Version", &c.CRI.Runc.Version, made.Runc)
	hold("CNI.PluginVersion", &c.CNI.PluginVersion, made.CNI)
	hold("CRI.SandboxImage", &c.CRI.SandboxImage, made.SandboxImage)
	if err := m.err(); err != nil {
		return c, problem.Wrap(err).Hint("remove that field from the config, or create the bundle again")
	}
	return inherit(c, made.Cluster), nil
}

// Outdated returns a warning for each component that is no longer safe to run. The config must have its defaults.
func Outdated(c node.Config) (warnings []string) {
	if v := c.CRI.Containerd.Version; !isAtLeast(v, "2.0") {
		warnings = append(warnings, "warning: containerd "+v+" is out of support")
	}
	if v := c.CRI.Runc.Version; !isAtLeast(v, "1.2.8") {
		warnings = append(warnings, "warning: runc "+v+" has known container escapes")
	}
	return warnings
}

// oldGlibcs has the glibc versions of systems too old for containerd's usual build, for facts that name no glibc.
var oldGlibcs = map[string]string{
	"debian 10": "2.28", "debian 11": "2.31", "ubuntu 18": "2.27", "ubuntu 20": "2.31", "amzn 2": "2.26", "amzn 2023": "2.34", "sles 15": "2.31",
	"rhel 8": "2.28", "rhel 9": "2.34", "rocky 8": "2.28", "rocky 9": "2.34", "almalinux 8": "2.28", "almalinux 9": "2.34", "centos 8": "2.28", "centos 9": "2.34",
}

// GlibcOf returns the machine's glibc version or the bundle's, whichever is older, or "" if neither is known.
func GlibcOf(facts node.Facts, made bundle.Versions) string {
	system, _, _ := strings.Cut(facts.OS, ".")
	own := cmp.Or(facts.Glibc, oldGlibcs[system])
	if made.Glibc != "" && (own == "" || isAtLeast(own, made.Glibc)) {
		return made.Glibc
	}
	return own
}
