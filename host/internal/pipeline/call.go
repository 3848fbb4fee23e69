package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/abi"
	"github.com/bulkhead/bulkhead/host/internal/cache"
	"github.com/bulkhead/bulkhead/host/internal/files"
	"github.com/bulkhead/bulkhead/host/internal/sandbox"
	"github.com/bulkhead/bulkhead/host/internal/sandbox/wire"
	"github.com/bulkhead/bulkhead/internal/size"
	"github.com/bulkhead/bulkhead/internal/version"
)

// call is one run of a plugin, or its record in the cache.
type call struct {
	sandbox.Result
	refusals []*files.Error
}

func (c call) log() string { return strings.TrimSpace(string(c.Stderr)) }

const (
	maxRefusals = 3 // that are shown

	// maxQuestions bounds what a plugin can make the host remember.
	maxQuestions = 128 * size.MiB
	questionCost = 256 // bytes, beside the argument
)

func (j *Job) call(ctx context.Context, s *step, input []byte) (call, error) {
	view, err := j.Project.View(j.Dir, s.grant)
	if err != nil {
		return call{}, err
	}
	var c call
	var asked size.Bytes
	answer := func(query wire.Query) (wire.Answer, error) {
		if asked += size.Bytes(len(query.Arg) + questionCost); asked > maxQuestions {
			return wire.Answer{}, fmt.Errorf("the plugin passed the limit of about %d reads and requests in one step", maxQuestions/questionCost)
		}
		if query.Op == wire.OpRequest {
			return wire.Answer{Data: wire.Refuse(abi.CodeUnsupported, "this host has no such op")}, nil
		}
		answer, failure := view.Answer(query)
		if failure != nil && failure.Refused() && len(c.refusals) < maxRefusals &&
			!slices.ContainsFunc(c.refusals, func(e *files.Error) bool { return e.Name == failure.Name }) {
			c.refusals = append(c.refusals, failure)
		}
		return answer, nil
	}

	start, err := j.startKey(s, input)
	if err != nil {
		return call{}, err
	}
	cached := j.cache != "" && !s.Random
	if cached {
		if hit, ok := j.cache.Lookup(start, answer); ok {
			c.Stdout, c.Stderr = hit.Stdout, hit.Stderr
			return c, nil
		}
		c.refusals, asked = nil, 0
	}

	recorder := cache.NewRecorder(start, answer)
	c.Result, err = j.pool.Run(ctx, sandbox.Call{
		Module: s.plugin.Module,
		Input:  input,
		Dir:    j.Dir,
		Limits: s.limits,
		Random: s.Random,
		Answer: recorder.Answer,
		Notify: func(text string) {
			if !j.Quiet {
				j.Notify(text)
			}
		},
	})
	if cached && err == nil && c.Status == 0 {
		if err := j.cache.Store(recorder, cache.Result{Stdout: c.Stdout, Stderr: c.Stderr}); err != nil {
			j.Notify(fmt.Sprintf("cannot keep the result of %s: %v\nhint: set %s to a folder that you can write", s.label, err, cache.DirVariable))
		}
		j.stored.Store(true)
	}
	return c, err
}

// startKey covers all that a plugin has before it asks for anything. Its limits
// are among that, since it can tell how much memory it has, and since a result
// must not outlive a limit that would have stopped it.
func (j *Job) startKey(s *step, input []byte) (cache.Key, error) {
	setting, err := json.Marshal(struct {
		Host, Module, Dir string
		Grant             files.Grant
		Limits            sandbox.Limits
	}{version.String(), s.plugin.Module.Digest, j.Dir, s.grant, s.limits})
	return cache.NewKey(setting, input), err
}
