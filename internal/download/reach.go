package download

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// Reach is a range of addresses.
type Reach int

// The ranges.
const (
	Nowhere Reach = iota
	Public
	Anywhere
)

// sharedSpace is private too, and some clouds have their metadata services in it.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

// IsPublic reports whether an address is one of the internet's.
func IsPublic(ip netip.Addr) bool {
	ip = ip.Unmap()
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !sharedSpace.Contains(ip)
}

// ReachFrom returns where a host may send a download: anywhere if it is private itself.
func ReachFrom(ctx context.Context, host string) Reach {
	if found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host); err != nil || slices.ContainsFunc(found, IsPublic) {
		return Public
	}
	return Anywhere
}

var errPrivate = problem.Denied.New("a public repository leads to a private address").Hint("if that is right, grant the address too")

// publicTransport checks the address that it actually connects to, since a name may resolve differently each time.
var publicTransport = sync.OnceValue(func() *http.Transport {
	return dialWith(MaxSilence, func(_, address string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(address); err != nil || !IsPublic(to.Addr()) {
			return errPrivate
		}
		return nil
	})
})

func (r Reach) transport(request *http.Request) (*http.Transport, error) {
	if proxy, err := transport().Proxy(request); r == Anywhere || err != nil {
		return transport(), err
	} else if proxy == nil {
		return publicTransport(), nil
	}
	// The proxy may know names that this machine does not.
	found, _ := net.DefaultResolver.LookupNetIP(request.Context(), "ip", request.URL.Hostname())
	if slices.ContainsFunc(found, func(ip netip.Addr) bool { return !IsPublic(ip) }) {
		return nil, errPrivate
	}
	return transport(), nil
}
