package check

import (
	"testing"
	"time"
)

// A kubelet may renew its Lease twice before its first status, which is due every 10 s.
func TestThePredecessorsStatusDoesNotEndAnUpgrade(t *testing.T) {
	const running = 21 * time.Second
	if wait := patience("v1.33.4", "1.34.3"); wait <= running || wait >= 3*time.Minute {
		t.Errorf("the old version's status counts after %s", wait)
	}
	if wait := patience("v1.34.3", "1.34.3"); wait > running {
		t.Errorf("a status that has no need to change counts only after %s", wait)
	}
}
