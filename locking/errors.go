package locking

import "errors"

var (
	// ErrTaken means that someone else holds the lock.
	ErrTaken = errors.New("the lock is held by someone else")
	// ErrNotHeld is Unlock's answer to anyone but the lock's present owner.
	ErrNotHeld = errors.New("the lock is not held by this owner")
	// ErrLost is the cause of a holder's context when its lease ran out, or the
	// nodes no longer have its lock.
	ErrLost = errors.New("the lock was lost")
	// ErrNoQuorum means that too few nodes could vote.
	ErrNoQuorum = errors.New("no majority of lock nodes")
	// ErrSameServer means that two nodes are one server, which would vote twice.
	ErrSameServer = errors.New("the same Redis server is listed twice")
	// ErrClosed means that the Locker was closed.
	ErrClosed = errors.New("the locker is closed")
	// ErrConflict means that Optimistic lost every one of its attempts.
	ErrConflict = errors.New("the watched keys kept changing")
)
