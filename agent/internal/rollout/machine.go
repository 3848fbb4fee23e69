package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/version"

	"github.com/bulkhead/bulkhead/agent/internal/install"
	"github.com/bulkhead/bulkhead/agent/internal/remote"
	"github.com/bulkhead/bulkhead/internal/bundle"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
)

// machine is a host, and what a rollout has learnt of it.
type machine struct {
	Host
	*connection
	notify func(string)

	binary  binary
	program string // where that is on the machine

	remote.Machine
	plan install.Outlook
}

func (m *machine) isControlPlane() bool { return m.Config.ControlPlane != nil }

func (m *machine) hasWork() bool { return m.plan.Pending }

// ask has the machine's binary answer a request. It runs outside the login, and so outlasts one that drops.
func (m *machine) ask(ctx context.Context, request remote.Request, contents ...io.Reader) (response remote.Response, err error) {
	request.Version = version.String()
	encoded, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	words := []string{m.program, "node", "remote"}
	if request.Verb == remote.Apply {
		words = append([]string{"systemd-run", "--scope", "--quiet", "--collect", "--"}, words...)
	}
	output, err := m.run(ctx, io.MultiReader(append([]io.Reader{bytes.NewReader(encoded)}, contents...)...), m.notify, words...)
	if err != nil {
		return response, err
	}
	output = strings.TrimSpace(output)
	if err := json.Unmarshal([]byte(output[strings.LastIndex(output, "\n")+1:]), &response); err != nil {
		return response, errors.New("its answer cannot be read") // and may hold a token
	} else if response.Error != "" {
		return response, problem.Parse(response.Error)
	}
	return response, nil
}

// send sends some of the bundles' contents.
func (m *machine) send(ctx context.Context, blobs []store.Blob, from []*bundle.Bundle) error {
	if len(blobs) == 0 {
		return nil
	}
	var contents []io.Reader
	var total int64
	for _, blob := range blobs {
		at := slices.IndexFunc(from, func(b *bundle.Bundle) bool { return b.Holds(blob) })
		if at < 0 {
			return fmt.Errorf("it asks for %s, which no bundle has", blob.Digest)
		}
		contents, total = append(contents, from[at].Section(blob)), total+blob.Size
	}
	m.notify(fmt.Sprintf("send     %d files, %s", len(blobs), size.Bytes(total)))
	_, err := m.ask(ctx, remote.Request{Verb: remote.Receive, Blobs: blobs}, contents...)
	return err
}
