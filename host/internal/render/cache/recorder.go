package cache

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// Key is a digest of contents. It is the secret that opens an entry, so it is
// never stored.
type Key [sha256.Size]byte

// NewKey digests the parts. No two lists of parts give the same input to the hash.
func NewKey(parts ...[]byte) Key {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.AppendUvarint(nil, uint64(len(part))))
		hash.Write(part)
	}
	return Key(hash.Sum(nil))
}

// Answerer answers a plugin's questions.
type Answerer func(wire.Query) (wire.Answer, error)

// Recorder stands between a plugin and everything that it can learn. A plugin is
// deterministic, so its start and the answers that it got decide its result.
type Recorder struct {
	answer  Answerer
	start   Key
	key     Key // of the start, and of every question and answer since
	queries []wire.Query
	seen    map[wire.Query]Key
}

// NewRecorder records a call. start must cover all that the plugin has before
// its first question.
func NewRecorder(start Key, answer Answerer) *Recorder {
	return &Recorder{answer: answer, start: start, key: start, seen: map[wire.Query]Key{}}
}

// Answer answers one question, and records both.
func (r *Recorder) Answer(query wire.Query) (wire.Answer, error) {
	answer, err := r.answer(query)
	if err != nil {
		return answer, err
	}
	digest := NewKey(query.Encode(), answer.Header(), answer.Data)
	earlier, repeated := r.seen[query]
	if repeated && earlier == digest {
		return answer, nil
	}
	// A file that changed between two reads goes into the key twice, and is
	// asked for once on a replay, so such a record never matches.
	r.key = NewKey(r.key[:], digest[:])
	if !repeated {
		r.seen[query] = digest
		r.queries = append(r.queries, query)
	}
	return answer, nil
}
