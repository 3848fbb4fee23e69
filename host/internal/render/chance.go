package render

import (
	"context"
	"crypto/rand"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/cache"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
)

// Seed is where the random values and the time of a render come from, if it is for no set.
type Seed struct {
	secret []byte
	time   time.Time
}

// NewSeed returns a random seed, with the present time.
func NewSeed() *Seed { return &Seed{[]byte(rand.Text()), time.Now()} }

// FixedSeed is the same for everyone. It is for objects that are only compared or inspected.
var FixedSeed = &Seed{time: time.Date(2022, time.January, 1, 0, 0, 0, 0, time.UTC)}

func (c *call) top() *call {
	if c.caller != nil {
		return c.caller.top()
	}
	return c
}

// seed returns the call's own seed. No plugin can derive another plugin's values from it.
func (c *call) seed(ctx context.Context) (_ []byte, lasts bool, _ error) {
	secret, lasts := c.run.live.seed.secret, c.run.live.seed == FixedSeed
	if c.top().step.role == abi.RoleValidate { // it makes no object
		secret, lasts = nil, true
	} else if set, err := c.set(ctx); err != nil {
		return nil, false, err
	} else if c.seen.seeded = true; set != nil {
		secret, lasts = set.Seed(), true
	}
	parts := [][]byte{secret}
	for ; c != nil; c = c.caller {
		// A chart's values are told apart by its release's name, so they outlast a change to the steps.
		if parts = append(parts, []byte(c.step.Use)); !c.step.plugin.BuiltIn {
			parts = append(parts, []byte(c.run.within), []byte(strconv.Itoa(c.step.twins+c.step.Offset)))
		}
	}
	key := cache.NewKey(parts...)
	return key[:], lasts, nil
}

// firstSeed returns the seed of the draw that a runtime makes as it starts, and what stands for that in
// the cache's key. The built-ins make no value from it. Another plugin may, as with Go's math/rand.
func (c *call) firstSeed(ctx context.Context) (seed, inKey []byte, err error) {
	if c.step.plugin.BuiltIn || c.step.Random {
		return nil, nil, nil
	}
	seed, lasts, err := c.seed(ctx)
	if !lasts { // a cached result from an earlier random seed is just as secret
		return seed, []byte("new"), err
	}
	return seed, seed, err
}

// random answers a plugin that needs random values.
func (c *call) random(ctx context.Context) (answer wire.Answer, err error) {
	if !c.step.plugin.BuiltIn { // it may be making a certificate, and cannot know how to ask for the time
		if answer, err = c.clock(ctx); err != nil {
			return answer, err
		}
	}
	var lasts bool
	answer.Data, lasts, err = c.seed(ctx)
	c.seen.random, c.seen.passing = c.seen.seeded, c.seen.passing || !lasts
	return answer, err
}

func (c *call) clock(ctx context.Context) (wire.Answer, error) {
	set, err := c.set(ctx)
	if set != nil {
		return wire.Answer{Size: set.Time().Unix()}, nil
	}
	c.seen.passing = c.seen.passing || c.run.live.seed != FixedSeed
	return wire.Answer{Size: c.run.live.seed.time.Unix()}, err
}
