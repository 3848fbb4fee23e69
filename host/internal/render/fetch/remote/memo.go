package remote

import "sync"

// Memo keeps what has been downloaded and is not pinned, so that one command does not download it twice, nor
// get two versions. The zero value is ready, and is safe for concurrent use.
type Memo struct{ entries sync.Map }

type memoEntry[T any] struct {
	sync.Mutex
	value T
	known bool
}

// remember calls get unless that has succeeded for the key. The memo may be nil.
func remember[K comparable, T any](m *Memo, key K, get func() (T, error)) (_ T, err error) {
	if m == nil {
		return get()
	}
	stored, _ := m.entries.LoadOrStore(key, new(memoEntry[T]))
	entry := stored.(*memoEntry[T])
	entry.Lock()
	defer entry.Unlock()
	if !entry.known {
		entry.value, err = get()
		entry.known = err == nil
	}
	return entry.value, err
}
