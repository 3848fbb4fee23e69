package sandbox

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/bulkhead/bulkhead/host/internal/render/sandbox/worker" // the test binary is its own worker
	"github.com/bulkhead/bulkhead/internal/size"
)

func run(t *testing.T, pool *Pool, module []byte, foreign bool) error {
	timer, ctx, release := NewTimer(t.Context(), time.Minute, nil)
	defer release()
	_, err := pool.Run(ctx, Call{
		Module: Module{Name: "m", Digest: fmt.Sprint(len(module)), Bytes: func(context.Context, func(string)) ([]byte, error) { return module, nil }},
		Limits: Limits{Memory: 64 * size.MiB, Output: size.MiB}, Timer: timer, Shared: foreign, Foreign: foreign, Notify: func(string) {},
	})
	return err
}

const header = "\x00asm\x01\x00\x00\x00"

func TestAWorkersLastWordsAreNeverLost(t *testing.T) {
	pool := NewPool("")
	var running sync.WaitGroup
	for range 8 {
		running.Go(func() {
			for range 25 {
				if err := run(t, pool, []byte(header), false); err == nil || !strings.Contains(err.Error(), "_start") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	running.Wait()
}

func TestAForeignModuleCannotTakeAllMemoryToCompile(t *testing.T) {
	section := func(id byte, contents []byte) []byte {
		return append(binary.AppendUvarint([]byte{id}, uint64(len(contents))), contents...)
	}
	// One function, with millions of empty blocks.
	body := slices.Concat([]byte{0}, slices.Repeat([]byte{0x02, 0x40, 0x0b}, 5_000_000), []byte{0x0b})
	code := append(binary.AppendUvarint([]byte{1}, uint64(len(body))), body...)
	module := slices.Concat([]byte(header), section(1, []byte{1, 0x60, 0, 0}), section(3, []byte{1, 0}), section(10, code))
	if err := run(t, NewPool(""), module, true); err == nil || !strings.Contains(err.Error(), "more than the limit of 512MiB") {
		t.Errorf("got %v", err)
	}
}
