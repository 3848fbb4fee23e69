package render

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/render/cache"
	"github.com/bulkhead/bulkhead/host/internal/render/project/files"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/render/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/problem"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/version"
)

// call is one run of a plugin, or its record in the cache.
type call struct {
	sandbox.Result
	run    *run
	step   *step
	caller *call // nil for a step's own plugin
	depth  int

	view   *files.View
	seen   *observed
	timer  *sandbox.Timer
	asked  size.Bytes
	seeded bool // its first random draw is secret

	// replaying is set while an earlier run's questions are asked again. The
	// plugin might no longer ask them, so they must start no download and no plugin.
	replaying bool

	// A reader's lookups are answered from what has been rendered.
	known   *knownObjects
	lookups map[abi.Lookup]string

	lacked   string   // the code with which it was refused a fetch or a fact
	refusals []error  // including the causes that the plugin was not told
	remarks  []string // the logs of the plugins that it called
}

func (c *call) log() string {
	return strings.TrimSpace(strings.Join(append(slices.Clone(c.remarks), string(c.Stderr)), "\n"))
}

const (
	maxRefusals = 5 // that are shown

	// maxQuestions bounds what a plugin can make the host remember.
	maxQuestions = 128 * size.MiB
	questionCost = 256 // bytes, beside the argument
)

var errNotCached = errors.New("the result is not in the cache")

// execute fills in the call's result.
func (c *call) execute(ctx context.Context, input []byte) error {
	r, s := c.run, c.step
	var callerTimer *sandbox.Timer
	if c.caller != nil {
		callerTimer = c.caller.timer
	}
	timer, ctx, release := sandbox.NewTimer(ctx, s.limits.Timeout, callerTimer)
	defer release()
	c.timer = timer
	answer := func(query wire.Query) (wire.Answer, error) { return c.answer(ctx, query) }

	c.seen = new(observed)
	seed, seedInKey, err := c.firstSeed(ctx)
	if err != nil {
		return err
	}
	c.seeded = c.seen.seeded
	start, err := r.startKey(s, input, seedInKey)
	if err != nil {
		return err
	}
	cached := r.cache != "" && !s.Random
	if cached {
		c.replaying = true
		if hit, ok := r.cache.Lookup(start, c.reset, answer); ok {
			c.Stdout, c.Stderr = hit.Stdout, hit.Stderr
			return nil
		}
	}
	if c.replaying = false; c.caller != nil && c.caller.replaying {
		return errNotCached
	}

	if err := c.reset(); err != nil {
		return err
	}
	recorder := cache.NewRecorder(start, answer)
	sandboxed := sandbox.Call{
		Module: s.plugin.Module,
		Input:  input,
		Dir:    r.Source.Target.Dir,
		Limits: s.limits,
		Timer:  timer,
		Random: s.Random,
		Seed:   seed,
		Args:   s.plugin.Args,
		Answer: recorder.Answer,
		Notify: func(text string) {
			if !r.Quiet {
				r.Notify(text)
			}
		},
	}
	sandboxed.Shared, sandboxed.Foreign = r.Trust.tenant != "", r.Trust.tenant != "" && !s.plugin.BuiltIn
	r.modulesRun.Add(1)
	c.Result, err = r.pool.Run(ctx, sandboxed)
	if cached && err == nil && c.Status == 0 && !c.seen.passing {
		stored, err := r.cache.Store(recorder, cache.Result{Stdout: c.Stdout, Stderr: c.Stderr})
		if err != nil {
			r.Notify(cacheWarning("cannot keep the result of "+s.label, err))
		}
		r.stored.Add(int64(stored))
	}
	return err
}

// reset puts the call where it is before the plugin's first question.
func (c *call) reset() (err error) {
	c.refusals, c.remarks, c.asked, c.seen = nil, nil, 0, &observed{seeded: c.seeded}
	c.lookups, c.lacked = nil, ""
	if c.view, err = c.run.view(c.step.grant, c.seen); err == nil && c.caller != nil && c.step.trusted {
		c.view.ShowFetchedBy(c.caller.view)
	}
	return err
}

func (c *call) answer(ctx context.Context, query wire.Query) (wire.Answer, error) {
	if c.asked += size.Bytes(len(query.Arg) + questionCost); c.asked > maxQuestions {
		return wire.Answer{}, problem.Limit.New("the plugin passed the limit of about %d reads and requests in one step", maxQuestions/questionCost)
	}
	switch query.Op {
	case wire.OpRequest:
		data, err := c.request(ctx, []byte(query.Arg))
		return wire.Answer{Data: data}, err
	case wire.OpSeed:
		return c.random(ctx)
	case wire.OpTime:
		return c.clock(ctx)
	}
	answer, failure := c.view.Answer(query)
	if failure == nil {
		return answer, nil
	} else if errors.Is(failure, files.Withheld) {
		return answer, failure
	} else if failure.Refused() {
		c.refused(failure)
	}
	return answer, nil
}

// refused keeps a refusal, to be shown if the step fails.
func (c *call) refused(refusal error) {
	if len(c.refusals) < maxRefusals && !slices.ContainsFunc(c.refusals, func(e error) bool { return e.Error() == refusal.Error() }) {
		c.refusals = append(c.refusals, refusal)
	}
}

// startKey covers all that a plugin has before it asks for anything. That includes its limits, since
// it can tell how much memory it has, and since a result must not outlive a limit that would have
// stopped it. A run that decrypts adds the user's keys, so that guessing a weak secret cannot open its entries.
func (r *run) startKey(s *step, input, seed []byte) (cache.Key, error) {
	setting, err := json.Marshal(struct {
		Host, Module, Dir, Tenant string
		Grant                     files.Grant
		Limits                    sandbox.Limits
		Args                      []string
	}{version.String(), s.plugin.Module.Digest, r.Source.Target.Dir, r.Trust.tenant, s.grant, s.limits, s.plugin.Args})
	if r.decrypts {
		return cache.NewKey(setting, input, seed, r.Trust.keys.Secret()), err
	}
	return cache.NewKey(setting, input, seed), err
}
