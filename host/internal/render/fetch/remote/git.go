package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/host/internal/render/project/address"
	"github.com/bulkhead/bulkhead/host/internal/render/project/git"
	"github.com/bulkhead/bulkhead/host/internal/render/project/tree"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/child"
	"github.com/bulkhead/bulkhead/internal/download"
	"github.com/bulkhead/bulkhead/internal/folder"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

const maxSubmoduleDepth = 8

// clone is a bare repository in a temporary folder. Nothing is checked out, so
// no filter, hook or setting of this machine changes what is read. It is the git
// program that fetches, so that the user's keys and credential helpers work.
type clone struct {
	*transfer
	dir   string
	files tree.Tree
	size  int64
}

func (t *transfer) git(ctx context.Context) (_ []byte, err error) {
	c := &clone{transfer: t, files: tree.New()}
	if c.dir, err = folder.Temp(""); err != nil {
		return nil, err
	}
	defer folder.Remove(c.dir)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go c.watchSize(ctx, stop)
	if _, err := c.run(ctx, nil, "init", "--bare", "--template="); err != nil {
		return nil, err
	}

	pinned := t.pin.Commit
	t.pin.Commit, err = c.fetch(ctx, t.pin.URL, cmp.Or(pinned, t.pin.Ref, "HEAD"))
	if err != nil && pinned != "" { // some servers give no commit by its id
		t.pin.Commit, err = c.fetch(ctx, t.pin.URL, cmp.Or(t.pin.Ref, "HEAD"))
	}
	if err == nil {
		err = c.read(ctx, t.pin.URL, t.pin.Commit, ".", 0)
	}
	if err != nil {
		return nil, err
	}
	return c.files.Pack(), nil
}

// watchSize ends a fetch that passes the limit, which git cannot be given.
func (c *clone) watchSize(ctx context.Context, stop context.CancelCauseFunc) {
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		var total int64
		_ = filepath.WalkDir(c.dir, func(_ string, entry fs.DirEntry, err error) error { // files come and go
			if err == nil {
				if info, err := entry.Info(); err == nil {
					total += info.Size()
				}
			}
			return nil
		})
		if limit := cmp.Or(c.Size, maxDownload); total > int64(limit) {
			stop(fmt.Errorf("it is larger than the limit of %s", limit))
		}
	}
}

func (c *clone) run(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	settings := []string{"--git-dir", c.dir, "-c", "http.followRedirects=false", "-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
		"-c", "http.lowSpeedLimit=1", "-c", fmt.Sprint("http.lowSpeedTime=", download.MaxSilence.Seconds())}
	command := exec.CommandContext(ctx, "git", append(settings, args...)...)
	command.Dir, command.Env = c.dir, append(git.Environment(), "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=https:http:ssh:file", "LC_ALL=C")
	command.Stdin, command.WaitDelay = bytes.NewReader(stdin), time.Second
	// A small repository can repeat its folders into a listing of any length.
	limit := cmp.Or(c.Size, tree.MaxSize)
	output, stderr := &bounded{left: limit + size.MiB}, new(bytes.Buffer)
	command.Stdout, command.Stderr = output, stderr
	run := (*exec.Cmd).Run
	if args[0] == "fetch" && !mayPrompt(args[len(args)-2]) { // only fetch starts other programs, and can stall
		run = child.Run
	}
	err := run(command)
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case output.left < 0:
		return nil, tree.TooLarge(limit)
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case exited:
		var lines []string
		for line := range strings.Lines(stderr.String()) {
			if line = strings.TrimSpace(strings.TrimPrefix(line, "fatal: ")); line != "" {
				lines = append(lines, address.Show(line))
			}
		}
		return nil, fmt.Errorf("git: %s", strings.Join(lines, "\n  "))
	case errors.Is(err, exec.ErrNotFound):
		return nil, problem.New("the git program is needed").Hint("install git")
	}
	return output.data, err
}

// mayPrompt reports whether ssh may ask at a terminal for a passphrase. It then has to stay in our
// process group, where that terminal's signals reach it.
func mayPrompt(repository string) bool {
	if place, err := address.Parse(repository); err != nil || !place.IsSSH() {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	return err == nil && terminal.Close() == nil
}

// bounded keeps what is written to it, up to a limit.
type bounded struct {
	data []byte
	left size.Bytes
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.left -= size.Bytes(len(data)); b.left < 0 {
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

// fetch returns the commit of a ref.
func (c *clone) fetch(ctx context.Context, repository, ref string) (string, error) {
	if err := c.visit(repository); err != nil {
		return "", err
	}
	ref, err := latestTag(ref, func() (tags []string, _ error) {
		listed, err := c.run(ctx, nil, "ls-remote", "--tags", "--refs", "--", repository)
		for _, word := range strings.Fields(string(listed)) {
			if tag, isTag := strings.CutPrefix(word, "refs/tags/"); isTag {
				tags = append(tags, tag)
			}
		}
		return tags, err
	})
	if err != nil {
		return "", err
	} else if strings.ContainsAny(ref, ":*") || strings.HasPrefix(ref, "-") {
		return "", fmt.Errorf("%q is not a branch, a tag or a commit", ref)
	}
	fetch := func(from string) error {
		_, err := c.run(ctx, nil, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth=1", "--", from, ref)
		return err
	}
	err = fetch(repository)
	if err != nil && strings.Contains(err.Error(), "returned error: 30") {
		if repository, err = c.redirected(ctx, repository); err == nil {
			err = fetch(repository)
		}
	}
	if err != nil {
		return "", err
	}
	commit, err := c.run(ctx, nil, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
	return strings.TrimSpace(string(commit)), err
}

// redirected follows a repository's redirects, which git would not hold to the grant.
func (c *clone) redirected(ctx context.Context, repository string) (string, error) {
	const probe = "/info/refs"
	response, err := c.client().Get(ctx, strings.TrimSuffix(repository, "/")+probe+"?service=git-upload-pack")
	if err != nil {
		return "", err
	}
	response.Body.Close()
	moved, ok := strings.CutSuffix(address.Show(response.Request.URL.String()), probe)
	if !ok {
		return "", fmt.Errorf("it leads to %s, which is not a git repository", moved)
	}
	return moved, c.visit(moved)
}

// read adds a commit's files under a folder.
func (c *clone) read(ctx context.Context, repository, commit, under string, depth int) error {
	listing, err := c.run(ctx, nil, "ls-tree", "-r", "-z", "--long", commit)
	if err != nil {
		return err
	}
	var wanted []byte
	var blobs []*tree.Node
	for line := range strings.FieldsFuncSeq(string(listing), func(r rune) bool { return r == 0 }) {
		facts, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(facts) // mode, type, id and size
		if !fs.ValidPath(name) {
			return fmt.Errorf("its entry %.200q is not a path inside it", name)
		}
		if fields[1] == "commit" {
			if err := c.submodule(ctx, repository, commit, name, fields[2], under, depth); err != nil {
				return fmt.Errorf("submodule %s: %w", name, err)
			}
			continue
		}
		length, _ := strconv.ParseInt(fields[3], 10, 64)
		limit := cmp.Or(c.Size, tree.MaxSize)
		if c.size += length; c.size > int64(limit) {
			return tree.TooLarge(limit)
		}
		kind := wire.KindFile
		if fields[0] == "120000" {
			kind = wire.KindLink
		}
		if err := c.files.Add(path.Join(under, name), kind, make([]byte, length)); err != nil {
			return err
		}
		wanted, blobs = append(wanted, fields[2]+"\n"...), append(blobs, c.files[path.Join(under, name)])
	}

	output, err := c.run(ctx, wanted, "cat-file", "--batch=") // an empty line, the contents, and a line end
	contents := bufio.NewReader(bytes.NewReader(output))
	for _, blob := range blobs {
		if err == nil {
			_, _ = contents.Discard(1) // the read below fails too
			_, err = io.ReadFull(contents, blob.Data)
			_, _ = contents.Discard(1)
		}
	}
	return err
}

func (c *clone) submodule(ctx context.Context, repository, commit, name, id, under string, depth int) error {
	if !c.pin.Submodules {
		return nil
	}
	if depth == maxSubmoduleDepth {
		return fmt.Errorf("submodules nest deeper than the limit of %d", maxSubmoduleDepth)
	}
	listed, err := c.run(ctx, nil, "config", "--no-includes", "--blob", commit+":.gitmodules", "--null", "--list")
	if err != nil {
		return err
	}
	settings, section := map[string]string{}, ""
	for setting := range strings.SplitSeq(string(listed), "\x00") {
		key, value, _ := strings.Cut(setting, "\n")
		if settings[key] = value; strings.HasSuffix(key, ".path") && path.Clean(value) == name {
			section = strings.TrimSuffix(key, ".path")
		}
	}
	if settings[section+".update"] == "none" {
		return nil
	}
	from := settings[section+".url"]
	if from == "" {
		return problem.New(".gitmodules has no URL for it").Hint("add submodules=false to the base's query")
	}
	from = relativeTo(repository, from)
	if _, err := c.fetch(ctx, from, id); err != nil {
		return err
	}
	return c.read(ctx, from, id, path.Join(under, name), depth+1)
}

// relativeTo resolves a submodule's URL, as git does if it starts with a dot.
func relativeTo(repository, from string) string {
	if !strings.HasPrefix(from, "./") && !strings.HasPrefix(from, "../") {
		return from
	}
	base := strings.TrimSuffix(repository, "/") + "/"
	for from = path.Clean(from); strings.HasPrefix(from, "../"); from = from[3:] {
		base = base[:strings.LastIndexAny(strings.TrimRight(base, "/:"), "/:")+1]
	}
	return base + from
}
