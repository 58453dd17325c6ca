// Package orders is Lapse's vocabulary: the events that a shop sends, the
// outcomes that it gets back, the verdicts that a store gives a worker, and the
// [Namespace] that spells every key name. It does no I/O.
package orders
