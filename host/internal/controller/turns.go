package controller

import (
	"slices"
	"sync"
)

// turns keeps any one namespace from taking all of the workers.
type turns struct {
	each int
	wake func(key)

	mu      sync.Mutex
	taken   map[string]int
	waiting map[string][]key
}

func newTurns(each int, wake func(key)) *turns {
	return &turns{each: each, wake: wake, taken: map[string]int{}, waiting: map[string][]key{}}
}

// take reports whether a Konfiguration may work now. If not, it is woken when it may.
func (t *turns) take(k key) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken[k.Namespace] < t.each {
		t.taken[k.Namespace]++
		t.waiting[k.Namespace] = slices.DeleteFunc(t.waiting[k.Namespace], func(other key) bool { return other == k })
		return true
	}
	if !slices.Contains(t.waiting[k.Namespace], k) {
		t.waiting[k.Namespace] = append(t.waiting[k.Namespace], k)
	}
	return false
}

func (t *turns) release(k key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken[k.Namespace]--; t.taken[k.Namespace] == 0 {
		delete(t.taken, k.Namespace)
	}
	if queue := t.waiting[k.Namespace]; len(queue) > 0 {
		t.waiting[k.Namespace] = queue[1:]
		t.wake(queue[0])
	} else {
		delete(t.waiting, k.Namespace)
	}
}
