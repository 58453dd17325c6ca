// Package locking is a distributed lock on one Redis node, or on a majority of
// several independent ones (RedLock). Locks are stored as Redisson stores them,
// so a Java service's lock of the same name excludes them.
//
// A lock is a lease. Unless it is fixed, a watchdog renews it, and the holder's
// context is cancelled before the lock could pass to another. No lease can stop
// a holder that was paused past its end: where that would do damage, let the
// protected resource check a fencing token.
//
// Calls from concurrent goroutines share round trips, and none waits for the
// slowest node. The caller owns the clients that it passes in, and closes them
// after the Locker.
package locking
