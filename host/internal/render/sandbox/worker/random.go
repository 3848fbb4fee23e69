package worker

import (
	"crypto/sha256"
	"math/rand/v2"

	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// randomness is what an instance's random_get reads. A language's runtime draws once as it starts, whether
// the plugin needs random values or not. So the first draw comes from the run's seed, and only a second one
// asks the host, which records that.
type randomness struct {
	worker *worker
	stream *rand.ChaCha8
	draws  int
	asked  bool
	seed   wire.Answer
}

func (r *randomness) start(seed []byte) { r.stream = rand.NewChaCha8(sha256.Sum256(seed)) }

func (r *randomness) Read(data []byte) (int, error) {
	if r.draws++; r.draws == 2 && !r.asked {
		r.choose("")
	}
	return r.stream.Read(data)
}

// choose starts the stream of a name. The plugin never sees its seed.
func (r *randomness) choose(name string) {
	if !r.asked {
		r.seed, r.asked = r.worker.ask(wire.Query{Op: wire.OpSeed}), true
	}
	if at := r.seed.Size; at != 0 {
		r.worker.now = at
	}
	r.start(append([]byte(name+"\x00"), r.seed.Data...))
}
