package render

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/fetch"
	"github.com/bulkhead/bulkhead/host/internal/render/plugin"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/git"
	"github.com/bulkhead/bulkhead/host/internal/render/project/manifest"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/host/internal/render/source"
	"github.com/bulkhead/bulkhead/internal/configs"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/store"
)

// Follow asks for what delivery objects produce, and says which of their sources are at hand. Several renders
// of one checkout may share it.
type Follow struct {
	Config configs.Reader
	// Base is the revision that a change is compared with, or "".
	Base string

	folders  map[string]mappedFolder // by repository
	once     sync.Once
	checkout git.Checkout
}

type mappedFolder struct {
	dir  string
	read func() (tree.Tree, error)
}

// Map makes a folder stand for a source at any ref. The setting is URL=DIR.
func (f *Follow) Map(setting string) error {
	at := strings.LastIndex(setting, "=")
	if info, err := os.Stat(setting[at+1:]); at <= 0 || err != nil || !info.IsDir() {
		return problem.New("--source takes URL=DIR, with a folder that exists").Hint("write, for example, --source https://example.com/acme/apps=../apps")
	} else if f.folders == nil {
		f.folders = map[string]mappedFolder{}
	}
	dir := setting[at+1:]
	f.folders[git.AnySpelling(setting[:at])] = mappedFolder{dir, sync.OnceValues(func() (tree.Tree, error) { return tree.FromFolder(dir) })}
	return nil
}

// atHand returns the folder that stands for a delivery's source, or "".
func (c *call) atHand(ctx context.Context, wanted abi.Remote) (string, error) {
	f, project := c.run.Follow, c.run.Source.Files
	if wanted.As == "" || wanted.As == abi.RemoteFile {
		return "", nil
	}
	if mapped, found := f.folders[git.AnySpelling(strings.TrimSuffix(wanted.URL, "/")+"/"+wanted.Chart)]; found {
		if inside, err := project.Locate(mapped.dir); err == nil && project.Root() != "" { // each side of a change has its own copy
			return inside, nil
		}
		folder, err := mapped.read()
		return c.view.Show(fmt.Sprintf("source-%.32s", store.DigestOf([]byte(mapped.dir)).Hex()), folder), err
	}
	if c.top().known == nil { // the target's own remote bases are fetched, as in any render
		return "", nil
	}
	f.once.Do(func() { f.checkout = git.Identify(ctx, project.Root(), f.Base) })
	if wanted.As == abi.RemoteGit && f.checkout.HasRemote(wanted.URL) && f.checkout.HasRef(wanted.Ref) {
		return abi.SourceDir, nil
	}
	return "", nil
}

// explainSource adds the other ways in which a delivery can get a source.
func (r *run) explainSource(wanted abi.Remote, err error) error {
	if r.Trust.policy != nil && errors.Is(err, problem.Denied) {
		err = problem.Denied.New("%v", err).Hint("add it to allow.fetch in the policy")
	}
	if wanted.As == abi.RemoteGit && r.Follow.checkout.HasRemote(wanted.URL) {
		err = fmt.Errorf("that is this repository at another ref, and %w", err)
	}
	if errors.Is(err, fetch.ErrNotPinned) {
		return problem.Wrap(err).Hint("or pass --allow-fetch for its URL, or --source %s=DIR", path.Join("URL", wanted.Chart))
	}
	return err
}

// renderTarget answers a reader that asks for a kind of target which only the host can render.
func (c *call) renderTarget(ctx context.Context, t configs.Target) ([]byte, error) {
	request := c.run.Request
	request.Follow, request.Input, request.Trace, request.Purpose = nil, nil, false, Compare
	request.Facts.Namespace = t.Namespace
	request.Trust.locking = false // its own lock file has its pins
	s := &source.Source{Files: request.Source.Files, Vars: t.Vars, Base: request.Source.Base}
	fetched, root := c.view.Fetched(path.Clean(t.Root))
	if fetched != nil {
		s.Files = files.InMemory(fetched)
	}
	s.Target, request.Source = source.Target{Path: root, Dir: root}, s
	step, err := manifest.Step{Files: []string{t.Path}, Implicit: true}, error(nil)
	if t.As == configs.PackageTarget {
		step.Files, step.Package = nil, t.Path
	}
	s.Manifest, s.Catalog = manifest.Implicit(manifest.Pipeline{Steps: []manifest.Step{step}}), plugin.Beside(s.Files, root)
	if t.As == configs.PipelineTarget {
		if s.Target, err = source.At(s.Files, path.Join(root, t.Path)); err == nil && s.Target.Kind != source.Manifest {
			err = fmt.Errorf("%s is %s, not a plugins.toml", t.Path, s.Target.Kind)
		} else if err == nil {
			s.Manifest, s.Catalog, err = s.Target.ReadManifest(s.Files)
		}
	}
	if err == nil {
		request.Pipeline, err = s.Choose(t.Pipeline)
	}
	inner := c.run.runtime.newRun(request, c.run.secrets)
	if inner.Pipeline.Decrypt, inner.decrypts = c.run.Pipeline.Decrypt, c.run.decrypts; err == nil {
		err = inner.runPipeline(ctx)
	}
	if c.run.modulesRun.Add(inner.modulesRun.Load()); errors.Is(err, fetch.ErrNotPinned) || errors.Is(err, store.ErrMissing) {
		return c.refuse(abi.CodeUnavailable, "cannot render "+t.Path, err)
	} else if err != nil {
		return c.refuse(abi.CodeFailed, "cannot render "+t.Path, err)
	}
	return object.EncodeInput(inner.result.Objects(), nil)
}
