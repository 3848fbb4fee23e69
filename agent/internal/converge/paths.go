package converge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/bulkhead/bulkhead/abi/node"
	"github.com/bulkhead/bulkhead/agent/internal/gather"
	"github.com/bulkhead/bulkhead/agent/internal/goals"
	"github.com/bulkhead/bulkhead/agent/internal/system"
	"github.com/bulkhead/bulkhead/internal/linediff"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/store"
	"github.com/bulkhead/bulkhead/internal/text"
)

// onDisk returns a path as the host has it. A machine's links are followed within its root.
func (r *Run) onDisk(p *wantedPath) (string, error) {
	if p.place == system.Host || r.assumesEmpty(p.place) {
		return p.place.Root() + p.name, nil
	}
	dir, err := securejoin.SecureJoin(p.place.Root(), path.Dir(p.name))
	return path.Join(dir, path.Base(p.name)), err
}

// assumesEmpty reports whether the plan must assume an empty file system.
func (r *Run) assumesEmpty(place system.Place) bool {
	return r.AssumeEmpty || r.Dry && r.rebuilt && place != system.Host
}

// observe returns what a path holds. A file's contents go to keep.
func observe(name string, keep func(io.Reader) (store.Blob, error)) (o Original, err error) {
	info, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return o, nil
	} else if err != nil {
		return o, err
	}
	o.UID, o.GID = system.Owner(info)
	o.Mode = info.Mode() & (fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky)
	switch {
	case info.IsDir():
		o.Kind = kindFolder
	case info.Mode()&fs.ModeSymlink != 0:
		o.Kind, o.Mode = kindLink, 0
		o.Target, err = os.Readlink(name)
	case info.Mode().IsRegular():
		file, err := os.Open(name)
		if err != nil {
			return o, err
		}
		defer file.Close()
		o.Kind = kindFile
		o.Contents, err = keep(file)
		return o, err
	default:
		err = fmt.Errorf("%s is a device, a pipe or a socket, which no goal replaces", name)
	}
	return o, err
}

// remember keeps what a path holds, the first time that it is to be changed.
func (r *Run) remember(name string) (err error) {
	if _, known := r.Journal.Paths[name]; !known && !r.Dry {
		var original Original
		if original, err = observe(name, Store.Add); err == nil {
			r.Journal.Paths[name] = original
		}
	}
	return err
}

// ensureParents makes the missing folders above a path, with no change to report.
func (r *Run) ensureParents(name string) error {
	var missing []string
	for dir := path.Dir(name); !r.Dry && !system.Exists(dir); dir = path.Dir(dir) {
		if err := r.remember(dir); err != nil {
			return err
		}
		missing = append(missing, dir)
	}
	if missing == nil {
		return nil
	}
	if err := r.Journal.Save(); err != nil {
		return err
	}
	for _, dir := range slices.Backward(missing) {
		if err := errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)); err != nil { // whatever the umask
			return err
		}
	}
	return nil
}

// announceChecksums lists the downloads of checksum files as changes. A step chooses their
// URLs, and so could send out what it knows.
func (r *Run) announceChecksums(context.Context) error {
	for _, goal := range r.Goals {
		if a, ok := goal.Spec.(*node.Artifact); ok && gather.IsURL(a.Checksum) && r.Unchecked[gather.KeyOf(a, r.Config.Sources)] {
			r.changes = append(r.changes, node.Change{Action: "download", Thing: a.Checksum + ", the checksum of " + a.Path, Step: goal.Step})
		}
	}
	return nil
}

// cniDir is shared with the cluster's network add-on.
const cniDir = "/opt/cni/bin"

// isAddOns reports whether an add-on has put its own build in place of a CNI plugin of ours, as Calico does at each start.
func (r *Run) isAddOns(p *wantedPath, found Original) bool {
	return within(cniDir, p.name) && !r.Config.HasOwnNetwork() && p.Kind == kindFile && found.Kind == kindFile &&
		found.Mode&0o100 != 0 && found.Contents.Size > 0 && !Store.Has(found.Contents)
}

func (r *Run) writePaths(ctx context.Context) error {
	for _, p := range r.paths {
		if r.waitsForUpgrade(p) {
			continue
		} else if err := r.writePath(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) writePath(ctx context.Context, p *wantedPath) error {
	name, err := r.onDisk(p)
	if err == nil && !r.Dry { // a link that this run has made may have another name too
		err = r.checkLinksAbove(p, r.ownLinks())
	}
	if err != nil {
		return err
	}
	change := node.Change{Action: "create", Thing: p.Kind + " " + name, Step: p.step, Root: within("/etc/systemd", p.name) && p.Kind == kindFile}
	if p.download != "" {
		r.touch(p.place, p.name, true)
		change.Action, change.Thing = "download", p.download+" to "+name
		return r.do(ctx, change, func() error { return errors.New("it has not been fetched") })
	}
	var found Original
	if !r.assumesEmpty(p.place) {
		if found, err = observe(name, store.Measure); err != nil {
			return err
		}
	}
	isFolder := found.Kind == kindFolder || found.Kind == kindLink && p.Kind == kindFolder && system.Exists(name+"/.")
	_, known := r.Journal.Paths[name]
	if known && r.isAddOns(p, found) {
		return nil
	}
	switch {
	case p.data && isFolder && !known && system.IsEmpty(name): // as on a disk of its own
		found.Data = true
		r.Journal.Paths[name] = found
		return nil
	case found.Node == p.Node && found.UID == 0, isFolder && p.Kind == kindFolder && (p.data || found.Kind == kindLink):
		return nil
	case found.Kind != "" && isFolder != (p.Kind == kindFolder):
		return problem.New("%s: %s is a %s, and the goal is a %s", p.step, name, found.Kind, p.Kind).Hint("move it away")
	case found.Kind != "":
		change.Action = "update"
	}
	change.Diff = diff(name, found, p, known, holdsSecret(r.Generation, p.name) || holdsSecret(r.Journal.Current, p.name))
	if err := errors.Join(r.ensureParents(name), r.remember(name)); err != nil {
		return err
	}
	if p.data {
		r.Journal.Paths[name] = Original{Data: true}
	}
	r.touch(p.place, p.name, false)
	return r.do(ctx, change, func() error { return put(name, Original{Node: p.Node}, p.text) })
}

// holdsSecret reports whether a generation, which may be nil, puts a decrypted value at a path.
func holdsSecret(g *Generation, name string) bool {
	return g != nil && slices.ContainsFunc(g.Goals, func(goal goals.Goal) bool { return goal.Secret && goal.Spec.Place() == name })
}

// diff shows the old contents only of a file that we wrote and that anyone can read. Another may hold a secret.
func diff(name string, found Original, p *wantedPath, ours, decrypted bool) (shown string) {
	if found.Kind == p.Kind && found.Mode != p.Mode {
		shown = fmt.Sprintf("mode %04o to %04o\n", found.Mode.Perm(), p.Mode)
	}
	switch {
	case p.Kind == kindLink:
		return "to " + text.OneLine(p.Target) + "\n"
	case p.Kind != kindFile || found.Contents == p.Contents:
		return shown
	case p.secret:
		return shown + "the credential, which is not shown\n"
	case decrypted:
		return shown + "contents with a decrypted value, which are not shown\n"
	case p.text == nil:
		return shown + fmt.Sprintf("%s, %s\n", size.Bytes(p.Contents.Size), p.Contents.Digest)
	}
	var old []byte
	if found.Kind == kindFile {
		if found.Contents.Size < int64(size.MiB) {
			old, _ = os.ReadFile(name) // it was just read
		}
		if found.Mode&0o004 == 0 || !ours || !utf8.Valid(old) || len(old) == 0 && found.Contents.Size > 0 {
			old, shown = nil, shown+"it replaces contents that are not shown\n"
		}
	}
	lines := strings.SplitAfterN(linediff.Unified("now", "wanted", string(old), *p.text), "\n", 3)
	return shown + lines[len(lines)-1]
}

// touch notes, before a path changes, which units must then be restarted. With
// anywhere, it is a folder in which any file may change.
func (r *Run) touch(place system.Place, name string, anywhere bool) {
	if within(node.UnitDir, name) {
		r.Journal.Reload[place] = true
	}
	for _, u := range r.units {
		if u.place == place && slices.ContainsFunc(u.restartOn, func(watched string) bool {
			return within(watched, name) || anywhere && within(name, watched)
		}) {
			r.Journal.Stale[unitKey(place, u.name)] = true
		}
	}
}

// newSuffix is fixed, so that the next run finds what a killed one left.
const newSuffix = ".bulkhead-new"

// put replaces a path atomically. A file's contents are the text, or else in the store.
func put(name string, o Original, text *string) (err error) {
	if o.Kind == kindFolder {
		return errors.Join(os.MkdirAll(name, o.Mode), os.Chown(name, o.UID, o.GID), os.Chmod(name, o.Mode))
	}
	temp := name + newSuffix
	_ = os.Remove(temp) // if it stays, making it fails
	defer os.Remove(temp)
	if o.Kind == kindLink {
		err = errors.Join(os.Symlink(o.Target, temp), os.Lchown(temp, o.UID, o.GID))
	} else {
		var file *os.File
		if file, err = os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		if text != nil {
			_, err = file.WriteString(*text)
		} else {
			err = Store.Copy(file, o.Contents)
		}
		err = errors.Join(err, file.Chown(o.UID, o.GID), file.Chmod(o.Mode), file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(temp, name)
	}
	if err != nil {
		return err
	}
	return syncFolder(name)
}

// restorePaths puts back what no goal wants, deepest first. The other slot stays as it is.
func (r *Run) restorePaths(ctx context.Context) error {
	needed := map[string]bool{}
	var unfetched []string
	for _, p := range r.paths {
		name, err := r.onDisk(p)
		if err != nil {
			return err
		}
		if p.download != "" {
			unfetched = append(unfetched, name)
		}
		for ; name != "/"; name = path.Dir(name) {
			needed[name] = true
		}
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.Journal.Paths))) {
		place := system.Host
		if i := slices.IndexFunc(slots, func(slot system.Place) bool { return within(slot.Root(), name) }); i >= 0 {
			place = slots[i]
		}
		if needed[name] || place != system.Host && place != r.place || slices.ContainsFunc(unfetched, func(dir string) bool { return within(dir, name) }) {
			continue
		}
		if err := r.restorePath(ctx, place, name, r.Journal.Paths[name]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) restorePath(ctx context.Context, place system.Place, name string, original Original) error {
	if original.Data && len(r.Goals) > 0 {
		return nil // only a reset deletes data
	}
	found, err := observe(name, store.Measure)
	if err != nil {
		return err
	}
	if !r.Dry {
		_ = os.Remove(name + newSuffix) // there is one only after a kill
	}
	change, work := node.Change{Action: "remove", Thing: found.Kind + " " + name}, func() error { return os.Remove(name) }
	switch {
	case original.Data && found.Kind != "":
		change.Thing = "data " + name
		work = func() error {
			if err := system.Empty(name); err != nil || original.Kind != "" {
				return err
			}
			_ = os.Remove(name) // a disk may have been mounted there since
			return nil
		}
	case found == original || original.Data:
		work = nil
	case original.Kind != "":
		change, work = node.Change{Action: "restore", Thing: original.Kind + " " + name}, func() error { return put(name, original, nil) }
	case found.Kind == kindFolder: // it goes unreported, once it is empty
		if r.Dry || os.Remove(name) != nil {
			return nil
		}
		work = nil
	}
	if work != nil {
		r.touch(place, strings.TrimPrefix(name, place.Root()), false)
		if err := r.do(ctx, change, work); err != nil {
			return err
		}
	}
	delete(r.Journal.Paths, name)
	return nil
}
