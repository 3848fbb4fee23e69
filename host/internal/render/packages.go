package render

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	gitignore "github.com/monochromegane/go-gitignore"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/object"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/project/kptfile"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
)

// kptPackage is a folder with a Kptfile.
type kptPackage struct {
	*kptfile.File
	dir      string
	files    []string // its own
	children []*kptPackage
	objects  []object.Object // its own, as they were read
}

// runPackage carries out a package step. Like `kpt live apply`, it leaves out what only configures the package.
func (r *run) runPackage(ctx context.Context, s *step) (outcome Result, _ error) {
	seen := &observed{byHost: true}
	defer r.keep(seen)
	dir, err := files.Join(r.Source.Target.Dir, s.Package)
	if err != nil {
		return outcome, err
	}
	view, err := r.view(files.Grant{Project: true}, seen)
	if err != nil {
		return outcome, err
	}
	top, err := r.loadPackage(finder{view, seen, map[string]bool{}, r.checkValues, false}, s, dir)
	if errors.Is(err, errNoKptfile) {
		return outcome, problem.New("%s has no Kptfile", text.OneLine(files.FromRoot(dir))).Hint("for plain YAML, use a files step")
	} else if err != nil {
		return outcome, err
	}
	p := &packageRun{run: r, step: s, outcome: &outcome}
	objects := top.all()
	r.secrets.Learn(objects...)
	if err = new(tally).add(r, objects); err == nil && (s.Functions == nil || *s.Functions) && (r.Purpose != Pin || top.hasExec()) {
		if err = p.check(top); err == nil {
			objects, err = p.render(ctx, top, objects, top.ParentsFirst())
		}
	}
	for _, o := range objects {
		if id := o.ID(); err == nil && !o.IsLocal() && (id.Group != "kpt.dev" || id.Kind != kptfile.Name && id.Kind != "ResourceGroup") {
			o.Package = ""
			outcome.Items = append(outcome.Items, object.Item{Object: o, Input: -1})
		}
	}
	return outcome, err
}

var errNoKptfile = errors.New("there is no Kptfile")

func (r *run) loadPackage(f finder, s *step, dir string) (_ *kptPackage, err error) {
	p := &kptPackage{dir: dir}
	data, err := f.view.ReadFile(path.Join(dir, kptfile.Name), files.MaxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoKptfile
	} else if err == nil {
		err = r.checkValues(data)
	}
	if err == nil {
		p.File, err = kptfile.Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.name(), err)
	}
	patterns, err := f.view.ReadFile(path.Join(dir, ".krmignore"), files.MaxFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if patterns, err = text.Decode(patterns); err != nil {
		return nil, fmt.Errorf("%s: %w", files.FromRoot(path.Join(dir, ".krmignore")), err)
	}
	if err := r.walkPackage(f, s, p, dir, gitignore.NewGitIgnoreFromReader(dir, bytes.NewReader(patterns)), false); err != nil {
		return nil, err
	}
	if p.objects, err = r.parseFiles(s, f.view, p.files, object.ReadKRM); err != nil {
		return nil, problem.Wrap(err).Hint("a package's YAML and JSON files must hold objects; list any other in its .krmignore")
	}
	for i := range p.objects {
		p.objects[i].Package = files.FromRoot(dir)
	}
	return p, nil
}

// walkPackage finds a package's files and subpackages. A folder that is ignored is still searched for subpackages.
func (r *run) walkPackage(f finder, s *step, p *kptPackage, dir string, ignore gitignore.IgnoreMatcher, ignored bool) error {
	resolved, _, err := f.view.Resolve(dir)
	if err != nil || f.entered[resolved] {
		return err
	}
	entries, err := f.view.List(dir)
	if err != nil {
		return err
	} else if dir != p.dir && slices.ContainsFunc(entries, func(e files.Entry) bool { return e.Name == kptfile.Name }) {
		child, err := r.loadPackage(f, s, dir)
		p.children = append(p.children, child)
		return err
	}
	f.entered[resolved] = true
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name); {
		case entry.Name == ".git", entry.Kind == wire.KindLink && (ignored || ignore.Match(name, false) || ignore.Match(name, true)):
		case !isManifest(name) && entry.Name != kptfile.Name && f.mayBeFolder(name, entry.Kind) || entry.Kind == wire.KindFolder:
			if err := r.walkPackage(f, s, p, name, ignore, ignored || ignore.Match(name, true)); err != nil {
				return err
			}
		case (isManifest(name) || entry.Name == kptfile.Name) && !ignored && !ignore.Match(name, false):
			p.files = append(p.files, name)
		}
	}
	return nil
}

func (p *kptPackage) name() string {
	return text.OneLine(files.FromRoot(path.Join(p.dir, kptfile.Name)))
}

// all returns the package's objects, and then those of each subpackage.
func (p *kptPackage) all() []object.Object {
	objects := slices.Clone(p.objects)
	for _, child := range p.children {
		objects = append(objects, child.all()...)
	}
	return objects
}

func (p *kptPackage) hasExec() bool {
	return slices.ContainsFunc(p.Functions(), func(f kptfile.Function) bool { return f.Exec != "" }) || slices.ContainsFunc(p.children, (*kptPackage).hasExec)
}

func (p *kptPackage) holds(o object.Object) bool {
	return files.Within(p.dir, path.Join(abi.SourceDir, o.Package))
}

// packageRun is one package step.
type packageRun struct {
	*run
	step    *step
	outcome *Result
}

// render runs a package's pipeline, and those of its subpackages, on their objects.
func (r *packageRun) render(ctx context.Context, p *kptPackage, objects []object.Object, parentsFirst bool) (_ []object.Object, err error) {
	if parentsFirst {
		if objects, err = r.runFunctions(ctx, p, objects); err != nil {
			return nil, err
		}
	}
	for _, child := range p.children {
		inside := slices.DeleteFunc(slices.Clone(objects), func(o object.Object) bool { return !child.holds(o) })
		if inside, err = r.render(ctx, child, inside, parentsFirst); err != nil {
			return nil, err
		}
		objects = append(slices.DeleteFunc(objects, child.holds), inside...)
	}
	if parentsFirst {
		return objects, nil
	}
	return r.runFunctions(ctx, p, objects)
}

func (r *packageRun) runFunctions(ctx context.Context, p *kptPackage, objects []object.Object) (_ []object.Object, err error) {
	for i := range p.Functions() {
		if objects, err = r.runFunction(ctx, p, i, objects); err != nil {
			return nil, fmt.Errorf("%s: %w", p.name(), err)
		}
	}
	return objects, nil
}

// place puts a new object into a package, in the file that its function named or that kpt would choose.
func (p *kptPackage) place(o object.Object, f kptfile.Function) object.Object {
	if o.Package = files.FromRoot(p.dir); strings.HasPrefix(o.Source, object.StepPrefix) {
		o.Source = path.Join(o.Package, path.Dir(cmp.Or(f.ConfigPath, ".")), o.Namespace, strings.ToLower(o.Kind+"_"+o.Name)+".yaml")
	} else if f.Exec == "" {
		o.Source = path.Join(o.Package, o.Source)
	}
	return o
}
