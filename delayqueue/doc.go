// Package delayqueue is a leased delay queue on Redis sorted sets.
//
// An entry is an ID and a time. [Queue.Schedule] is idempotent and the earliest
// time wins, so it may be repeated freely. [Queue.Take] hands due entries to one
// taker at a time under a lease, and [Queue.Settle] finishes them or puts them
// back. An entry whose lease runs out is handed out again: delivery is at least
// once, never early by the taker's clock, and as durable as the Redis behind it.
//
// Every call moves a whole batch in one round trip, and is safe for go-redis to
// repeat after a network error. Redis 7.0 or later, Valkey, Sentinel and Cluster
// all work.
package delayqueue
