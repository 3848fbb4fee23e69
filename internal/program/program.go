// Package program runs a set of commands as the bulkhead program: it handles
// signals, usage errors and the exit status, and has what all commands share.
package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/text"
	"github.com/bulkhead/bulkhead/internal/version"
)

var errInterrupted = errors.New("interrupted")

// As a shell reports those signals.
const (
	interruptedStatus = 130
	closedPipeStatus  = 141
)

// Main runs the command line, and exits. The first Ctrl-C cancels the command's context, and a second
// one ends the program at once. A hang-up, or a reader that goes away, counts as the first.
func Main(commands []*cli.Command) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals, hangUps := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	go func() {
		select {
		case <-signals:
		case <-hangUps: // the shell and the kernel may each send one
		}
		signal.Stop(signals)
		cancel(errInterrupted)
	}()
	// A write to a closed pipe then fails, and does not kill us. The signal itself may be a socket's.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	program := Root(commands)
	program.Writer, program.ErrWriter = watched(os.Stdout, cancel), watched(os.Stderr, cancel)
	err := program.Run(ctx, arguments(program))
	if err == nil {
		os.Exit(0)
	}
	if errors.Is(err, syscall.EPIPE) && ctx.Err() != nil { // the reader has what it wanted
		os.Exit(closedPipeStatus)
	}
	if message := problem.Format(err); message != "" {
		fmt.Fprintln(os.Stderr, "bulkhead:", text.Indented(message))
	}
	if coded, ok := errors.AsType[cli.ExitCoder](err); ok {
		os.Exit(coded.ExitCode())
	}
	if ctx.Err() != nil {
		os.Exit(interruptedStatus)
	}
	os.Exit(1)
}

// WithoutArguments is the key, in a command's Metadata, of its [Offer].
const WithoutArguments = "without arguments"

// Offer reports whether its command should run although the command line is empty.
type Offer func(root *cli.Command) bool

func arguments(root *cli.Command) []string {
	for _, command := range root.Commands {
		if offer, ok := command.Metadata[WithoutArguments].(Offer); ok && len(os.Args) == 1 && offer(root) {
			return []string{os.Args[0], command.Name}
		}
	}
	return os.Args
}

// Root returns the program that has the commands.
func Root(commands []*cli.Command) *cli.Command {
	root := &cli.Command{
		Name:                  "bulkhead",
		Usage:                 "render Kubernetes objects in a sandbox, and apply them safely",
		Version:               version.String(),
		Reader:                os.Stdin,
		Description:           "  bulkhead render overlays/prod\n  bulkhead diff   overlays/prod --applyset shop\n  bulkhead apply  overlays/prod --applyset shop",
		Commands:              append(commands, versionCommand()),
		EnableShellCompletion: true,
		ConfigureShellCompletionCommand: func(completion *cli.Command) {
			completion.Hidden, completion.Category, completion.Usage = false, Other, "print a completion script for bash, zsh, fish or pwsh"
		},
		ExitErrHandler: func(context.Context, *cli.Command, error) {}, // Main prints and exits
	}
	tameHelp(root)
	return root
}

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:        "version",
		Category:    Other,
		Usage:       "print the version",
		Description: "  bulkhead version",
		Action: func(_ context.Context, cmd *cli.Command) error {
			_, err := fmt.Fprintf(cmd.Root().Writer, "bulkhead %s %s/%s\n", version.String(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}

// pipe interrupts the command when its reader has gone.
type pipe struct {
	file      *os.File
	interrupt context.CancelCauseFunc
}

// watched returns a terminal or a file as it is.
func watched(file *os.File, interrupt context.CancelCauseFunc) io.Writer {
	if info, err := file.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return file
	}
	return &pipe{file, interrupt}
}

func (p *pipe) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		p.interrupt(errInterrupted)
	}
	return n, err
}
