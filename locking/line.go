package locking

import (
	"context"
	"slices"
	"sync"
	"time"
)

// maxTurn is how long a claim may pass from goroutine to goroutine before it
// goes back to the nodes, where other processes can have it.
const maxTurn = 10 * time.Millisecond

// lines queues the goroutines that want one key, first come first served, so
// that only the one whose turn it is talks to the nodes.
type lines struct {
	mu      sync.Mutex
	waiting map[string][]*place // a key is present while someone has its turn
}

type place struct {
	inherits bool        // it can use its predecessor's claim
	turn     chan *claim // delivers that claim, or nil
}

// await returns once the caller has the key's turn, perhaps with a claim on the
// key. It reports false if wait ended first.
func (ls *lines) await(wait context.Context, key string, inherits bool) (*claim, bool) {
	ls.mu.Lock()
	line, taken := ls.waiting[key]
	if !taken {
		ls.waiting[key] = nil
		ls.mu.Unlock()
		return nil, true
	}
	p := &place{inherits: inherits, turn: make(chan *claim, 1)}
	ls.waiting[key] = append(line, p)
	ls.mu.Unlock()

	select {
	case c := <-p.turn:
		return c, true
	case <-wait.Done():
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if i := slices.Index(ls.waiting[key], p); i >= 0 {
		ls.waiting[key] = slices.Delete(ls.waiting[key], i, i+1)
		return nil, false
	}
	return <-p.turn, true
}

// advance ends the present turn. After Close each waiter fails and advances in
// its turn, which empties the line.
func (ls *lines) advance(key string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	line := ls.waiting[key]
	if len(line) == 0 {
		delete(ls.waiting, key)
		return
	}
	line[0].turn <- nil
	ls.waiting[key] = line[1:]
}

// giveWay ends the turn once the waiters that an unlock woke elsewhere have had
// time to take the key. This process, which needs no waking, would always win.
func (ls *lines) giveWay(key string, roundTrip time.Duration) {
	time.AfterFunc(min(time.Millisecond+4*roundTrip, tiebreakPatience), func() { ls.advance(key) })
}

// handOver gives the turn and the claim to the next in line, if it can use it.
func (ls *lines) handOver(c *claim) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	line := ls.waiting[c.keys[0]]
	if len(line) == 0 || !line[0].inherits {
		return false
	}
	line[0].turn <- c
	ls.waiting[c.keys[0]] = line[1:]
	return true
}
