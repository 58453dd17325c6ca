// Package producer publishes order events from Go.
//
// Publish after the order's transaction has committed. In table mode a lost
// event only delays a cancellation until the next sweep, so a checkout need not
// fail when Publish does. In ledger mode events are the truth: publish until it
// succeeds. Repeating an event is always safe.
package producer
