package sandbox

import (
	"context"
	"time"
)

// Timer holds a call to its time limit. It runs while the plugin does, and while
// any plugin that it calls does, so a call spends its callers' time too. A chain
// of timers is used by one goroutine.
type Timer struct {
	caller  *Timer
	left    time.Duration
	since   time.Time
	running *time.Timer // nil while it is stopped
	expire  func()
}

// NewTimer returns a timer, the context that it ends, and a function that
// releases both. caller is nil for a step's own plugin.
func NewTimer(ctx context.Context, limit time.Duration, caller *Timer) (*Timer, context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &Timer{caller: caller, left: limit, expire: func() { cancel(&LimitError{"time", "timeout", limit}) }}
	return t, ctx, func() { cancel(nil) }
}

func (t *Timer) start() { t.since, t.running = time.Now(), time.AfterFunc(t.left, t.expire) }

func (t *Timer) stop() {
	t.running.Stop()
	t.left, t.running = t.left-time.Since(t.since), nil
}

// Without does work that is not the plugin's, such as compiling or downloading,
// on nobody's time. The timer may be nil.
func (t *Timer) Without(work func()) {
	for ; t != nil; t = t.caller {
		if t.running != nil {
			t.stop()
			defer t.start()
		}
	}
	work()
}
