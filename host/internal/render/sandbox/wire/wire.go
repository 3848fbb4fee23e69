// Package wire is the protocol between the host and a worker process. Both are
// the same executable, so it has no version.
//
// The host sends Load once, and then any number of Runs, one at a time. While
// it is loading or running, the worker leads: it sends frames, and the host
// answers those that ask for something.
package wire

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

// WorkerVariable is set in the environment of a process that is to be a worker.
const WorkerVariable = "BULKHEAD_SANDBOX_WORKER"

// Type says what a frame holds.
type Type byte

// The frames of the host.
const (
	TypeLoad   Type = iota + 1 // a Load
	TypeModule                 // the module's bytes, in answer to TypeWantModule
	TypeCode                   // its packed machine code or nothing, in answer to TypeWantCode
	TypeRun                    // a Run, which TypeInput follows
	TypeInput                  // the plugin's standard input
	TypeAnswer                 // an Answer, to TypeQuery
)

// The frames of the worker.
const (
	TypeWantModule Type = iota + 32 // there is no compiled copy
	TypeWantCode                    // before that
	TypeNotice                      // text for the user
	TypeLoaded                      // why the module did not load, or nothing
	TypeQuery                       // a Query
	TypeStdout                      // bytes that the plugin wrote
	TypeStderr                      // likewise
	TypeExit                        // an Exit
)

// Load names the module that a worker serves.
type Load struct {
	Name     string
	Digest   string
	CacheDir string // empty if compiled code cannot be kept
	MaxHeap  int64  // bounds the worker's own memory, unless it is 0
	Trusted  bool   // to compile within any bound
}

// StatusHeapLimit is the exit status of a worker that has passed its MaxHeap.
const StatusHeapLimit = 3

// Run starts a fresh instance.
type Run struct {
	Dir    string // the working folder, as the plugin sees it
	Memory uint64
	Random bool
	Seed   []byte // of the first random draw
	Args   []string
}

// Exit says how an instance ended.
type Exit struct {
	Status      uint32
	Trap        string // set if it did not exit by itself
	Unreserved  string // why it had no address space, and so did not start
	OutOfMemory bool   // it was refused memory at some point
}

// Conn is one end of the pipes.
type Conn struct {
	in  *bufio.Reader
	out *bufio.Writer
}

// NewConn returns the end that reads in and writes out.
func NewConn(in io.Reader, out io.Writer) *Conn {
	const pipeSize = 64 << 10
	return &Conn{in: bufio.NewReaderSize(in, pipeSize), out: bufio.NewWriterSize(out, pipeSize)}
}

// Send writes one frame, whose payload is the parts in turn.
func (c *Conn) Send(t Type, parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	// A bufio.Writer keeps its first error for Flush.
	_, _ = c.out.Write(binary.LittleEndian.AppendUint32([]byte{byte(t)}, uint32(size)))
	for _, part := range parts {
		_, _ = c.out.Write(part)
	}
	return c.out.Flush()
}

// SendJSON writes a frame that holds a Load, a Run or an Exit.
func (c *Conn) SendJSON(t Type, message any) error {
	payload, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.Send(t, payload)
}

// Receive reads the next frame.
func (c *Conn) Receive() (Type, []byte, error) {
	var header [5]byte
	if _, err := io.ReadFull(c.in, header[:]); err != nil {
		return 0, nil, err
	}
	payload := make([]byte, binary.LittleEndian.Uint32(header[1:]))
	_, err := io.ReadFull(c.in, payload)
	return Type(header[0]), payload, err
}

// Expect reads the next frame, which must be of type t.
func (c *Conn) Expect(t Type) ([]byte, error) {
	got, payload, err := c.Receive()
	if err == nil && got != t {
		err = fmt.Errorf("got a frame of type %d, want %d", got, t)
	}
	return payload, err
}
