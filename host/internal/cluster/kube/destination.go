package kube

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
)

// Fits reports whether a server, reached through a context of a kubeconfig, is a source's destination.
func Fits(to abi.Destination, server, context string) bool {
	if to.Server != "" && canonicalServer(to.Server) != canonicalServer(server) {
		return false
	}
	matches, _ := regexp.MatchString("^(?:"+to.Context+")$", context) // a malformed expression fits nothing
	return to.Context == "" || matches
}

// Describe names a destination for people.
func Describe(to abi.Destination) string {
	if to.Server != "" {
		return "the server " + canonicalServer(to.Server)
	}
	return "the context " + to.Context
}

func canonicalServer(server string) string {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	parsed, err := url.Parse(server)
	if err != nil {
		return server
	}
	host := strings.ToLower(parsed.Host)
	host = strings.TrimSuffix(host, cmp.Or(map[string]string{"http": ":80"}[parsed.Scheme], ":443"))
	return parsed.Scheme + "://" + host + strings.TrimRight(parsed.Path, "/")
}
