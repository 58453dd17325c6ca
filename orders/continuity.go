package orders

import "time"

// Checkpoint is what the database remembers of Redis. Each side keeps a count of
// the other's writes, so either one's going back in time shows.
type Checkpoint struct {
	// Number counts the checkpoints. Redis has a copy, which is never higher
	// unless the database has lost commits.
	Number int64
	// Events and Outcomes are counters that live beside the two streams. They are
	// never lower in Redis unless it has lost writes.
	Events, Outcomes int64
	// EventsRead and OutcomesSent are entry IDs. The database knows everything
	// that the streams say up to them.
	EventsRead, OutcomesSent string
	// Group is the incarnation of the workers' consumer group.
	Group string
	// UnreadSince is when the oldest outcome that a consumer group has yet to handle was sent.
	UnreadSince time.Time
}

// RedisLoss describes a change of epoch: Redis was flushed, restarted or replaced.
type RedisLoss struct {
	From, To string
	// Reannounce is how far back from the last announcement to announce again.
	Reannounce time.Duration
	Doubt      Doubt
}

// Restore describes the recovery from a database that has lost commits.
type Restore struct {
	// Checkpoint is the number that Redis has.
	Checkpoint int64
	Doubt      Doubt
}

// Doubt says which orders may have had a payment that is now lost.
type Doubt struct {
	// Open holds every order that is open now.
	Open bool
	// Unread, unless zero, also holds the ledger orders that events published by
	// then have yet to create.
	Unread time.Time
}
