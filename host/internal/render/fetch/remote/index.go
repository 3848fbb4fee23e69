package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"sigs.k8s.io/yaml"

	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/text"
)

// release is one version of a chart in a repository's index.
type release struct {
	Version string
	URLs    []string
	Digest  string
}

// index is a chart repository's index.yaml. Parsing all of it takes twenty times its size in memory,
// so it is only split by chart.
type index struct {
	via   []string
	reach download.Reach // of its archives

	whole  []byte
	charts map[string][]byte    // each chart's lines
	parsed map[string][]release // replaces charts if the index is JSON
}

// maxIndexValues allows some thousand versions of one chart.
const maxIndexValues = 4 << 20

var errNoIndex = errors.New("it is not the index of a chart repository")

func (t *transfer) index(ctx context.Context, at *url.URL) (*index, error) {
	found, err := remember(t.Memo, at.String(), func() (*index, error) {
		var public atomic.Bool
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
			ip, _ := netip.AddrFromSlice(got.Conn.RemoteAddr().(*net.TCPAddr).IP)
			public.CompareAndSwap(false, download.IsPublic(ip))
		}})
		data, err := t.get(traced, t.client(), at.String())
		if err != nil {
			return nil, err
		}
		x := &index{via: slices.Clone(t.pin.Via), reach: download.Public}
		if !public.Load() { // that may have been a proxy
			x.reach = download.ReachFrom(ctx, at.Hostname())
		}
		return x, x.split(data)
	})
	if err != nil {
		return nil, err
	}
	return found, t.visitAll(append([]string{at.String()}, found.via...))
}

func (x *index) split(data []byte) (err error) {
	if data, err = text.Decode(data); err != nil {
		return errNoIndex
	}
	var asJSON struct{ Entries map[string][]release }
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && json.Unmarshal(data, &asJSON) == nil && asJSON.Entries != nil {
		x.parsed = asJSON.Entries
		return nil
	}
	x.whole, x.charts = data, map[string][]byte{}
	inEntries, depth, name, start, end := false, 0, "", 0, 0
	for line := range bytes.Lines(data) {
		rest := bytes.TrimLeft(line, " ")
		switch indent := len(line) - len(rest); {
		case len(bytes.TrimSpace(rest)) == 0 || rest[0] == '#' || rest[0] == '-':
		case indent == 0:
			inEntries, name = string(bytes.TrimSpace(rest)) == "entries:", ""
		case inEntries && (depth == 0 || indent == depth):
			key, _, _ := bytes.Cut(rest, []byte(":"))
			depth, name, start = indent, strings.Trim(string(key), `"'`), end
		}
		if end += len(line); name != "" {
			x.charts[name] = data[start:end]
		}
	}
	return nil
}

// releases returns a chart's versions.
func (x *index) releases(chart string) ([]release, error) {
	if x.parsed != nil || len(x.charts) > 0 && x.charts[chart] == nil {
		return slices.Clone(x.parsed[chart]), nil
	}
	// The chart's lines may use another chart's YAML anchor, so fall back to the whole index.
	for _, written := range [][]byte{slices.Concat([]byte("entries:\n"), x.charts[chart]), x.whole} {
		var parsed struct{ Entries map[string][]release }
		if err := object.CheckValues(written, maxIndexValues); err != nil {
			return nil, err
		} else if yaml.Unmarshal(written, &parsed) == nil && parsed.Entries != nil {
			return parsed.Entries[chart], nil
		}
	}
	return nil, errNoIndex
}
