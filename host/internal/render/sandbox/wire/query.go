package wire

import (
	"encoding/binary"
	"encoding/json"
	"io/fs"

	"github.com/bulkhead/bulkhead/abi"
)

// Op is the kind of a Query.
type Op byte

// The questions that a plugin can cause. The argument of the first five is
// an absolute path as the plugin sees it.
const (
	OpStat     Op = 's'
	OpLstat    Op = 'l'
	OpReadlink Op = 'k'
	OpRead     Op = 'r'
	OpList     Op = 'd' // the data is a Kind, a name and a zero byte for each entry
	OpRequest  Op = 'q' // the argument and the data are JSON
	OpSeed     Op = 'x' // the data is the seed; the size, unless it is 0, sets the clock too
	OpTime     Op = 't' // the size is the time, in Unix seconds
)

// Query is one question to the host.
type Query struct {
	Op  Op
	Arg string
}

// Encode returns the query as a payload.
func (q Query) Encode() []byte { return append([]byte{byte(q.Op)}, q.Arg...) }

// DecodeQuery reverses [Query.Encode]. The payload must not be empty.
func DecodeQuery(payload []byte) Query { return Query{Op: Op(payload[0]), Arg: string(payload[1:])} }

// Failure is why a question about a file has no answer.
type Failure byte

// The failures.
const (
	OK         Failure = iota
	NotFound           // no such file
	NotAFolder         // a file where a folder should be
	Outside            // outside the project root
	Denied             // not granted, or not readable
	LinkLoop           // too many symbolic links
	NotALink           // the answer to OpReadlink for anything else
	Unreadable         // too large, or an error of the disk
)

// Kind is the type of a file.
type Kind byte

// The kinds.
const (
	KindFile   Kind = 'f'
	KindFolder Kind = 'd'
	KindLink   Kind = 'l'
)

// Mode returns the type and the permissions that a plugin sees.
func (k Kind) Mode() fs.FileMode {
	switch k {
	case KindFolder:
		return fs.ModeDir | 0o555
	case KindLink:
		return fs.ModeSymlink | 0o777
	}
	return 0o444
}

// Answer is everything that a plugin learns from a Query.
type Answer struct {
	Failure Failure
	Kind    Kind
	Size    int64
	Data    []byte
}

// Header returns the start of the answer's payload. Data follows it.
func (a Answer) Header() []byte {
	return binary.LittleEndian.AppendUint64([]byte{byte(a.Failure), byte(a.Kind)}, uint64(a.Size))
}

// DecodeAnswer reads a header and its data.
func DecodeAnswer(payload []byte) Answer {
	return Answer{
		Failure: Failure(payload[0]),
		Kind:    Kind(payload[1]),
		Size:    int64(binary.LittleEndian.Uint64(payload[2:])),
		Data:    payload[10:],
	}
}

// Refuse returns the answer to a request that is not carried out.
func Refuse(code, message string) []byte {
	answer, _ := json.Marshal(map[string]abi.Refusal{"error": {Code: code, Message: message}}) // strings always encode
	return answer
}
