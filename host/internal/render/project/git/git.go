// Package git asks git about a checkout: where it comes from, what a commit holds, and
// what the work tree has beyond that or lacks. It never writes in the checkout.
package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
)

// Environment returns this process's environment, without the variables with which git points its hooks at one
// repository. With those, git would ignore the folder that it is run in.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_PREFIX"}, name)
	})
}

// git runs git commands in a folder.
type git struct {
	ctx context.Context // of the command, since a disk's methods take none
	dir string
}

func (g git) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(g.ctx, "git", append([]string{"--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor=false", "-C", g.dir}, args...)...)
	cmd.Env = Environment()
	return cmd
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	printed, err := cmd.Output()
	if message := strings.TrimSpace(stderr.String()); err != nil && message != "" {
		err = errors.New("git: " + strings.TrimPrefix(message, "fatal: "))
	} else if err != nil {
		err = fmt.Errorf("git: %w", err)
	}
	return printed, err
}

func (g git) run(args ...string) ([]byte, error) { return output(g.command(args...)) }

func (g git) line(args ...string) (string, error) {
	printed, err := g.run(args...)
	return strings.TrimSuffix(string(printed), "\n"), err
}

func (g git) list(args ...string) ([]string, error) {
	printed, err := g.run(args...)
	return splitAtNulls(printed), err
}

func splitAtNulls(printed []byte) []string {
	return strings.FieldsFunc(string(printed), func(r rune) bool { return r == 0 })
}

// Git's modes.
const (
	modeFolder    = "040000"
	modeLink      = "120000"
	modeSubmodule = "160000"
)

// entry is a file, a link or a submodule, in a commit or in the index.
type entry struct {
	mode, id string
	sparse   bool // the index says that the work tree need not have it
}

// entries are keyed by their paths from git's folder.
type entries map[string]entry

func (g git) tree(commit string) (entries, error) {
	lines, err := g.list("ls-tree", "-r", "-z", commit)
	found := make(entries, len(lines))
	for _, line := range lines {
		about, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about) // the mode, the type and the id
		found[name] = entry{mode: fields[0], id: fields[2]}
	}
	return found, err
}

func (g git) index() (entries, error) {
	lines, err := g.list("ls-files", "--stage", "-t", "-z")
	found := make(entries, len(lines))
	for _, line := range lines {
		about, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about) // the tag, the mode, the id and the stage
		found[name] = entry{mode: fields[1], id: fields[2], sparse: fields[0] == "S"}
	}
	return found, err
}

// blobs reads contents by their ids, through one process. It is safe for concurrent use.
type blobs struct {
	git

	mu        sync.Mutex
	process   *exec.Cmd
	questions io.WriteCloser
	answers   *bufio.Reader
}

func (b *blobs) start() (err error) {
	process := b.command("cat-file", "--batch")
	if b.questions, err = process.StdinPipe(); err != nil {
		return err
	}
	answers, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err == nil {
		b.process, b.answers = process, bufio.NewReader(answers)
	}
	return err
}

func (b *blobs) read(id string) ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.process == nil {
		if err := b.start(); err != nil {
			return nil, err
		}
	}
	_, _ = fmt.Fprintln(b.questions, id) // if git has ended, there is no answer
	header, _ := b.answers.ReadString('\n')
	var length size.Bytes
	if _, err := fmt.Sscanf(header, id+" blob %d", &length); err != nil {
		return nil, problem.New("git does not have its contents, %s", id).Hint("a partial clone may lack them; fetch them, or clone without a filter")
	}
	if length > files.MaxModule {
		_, err := io.CopyN(io.Discard, b.answers, int64(length)+1)
		return nil, errors.Join(size.TooLarge(files.MaxModule), err)
	}
	contents := make([]byte, length+1) // a line end follows
	_, err := io.ReadFull(b.answers, contents)
	return contents[:length], err
}

func (b *blobs) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.process != nil {
		_ = b.questions.Close() // upon which git ends
		_ = b.process.Wait()    // each read has reported its own failure
		b.process = nil
	}
}
