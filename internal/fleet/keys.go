package fleet

import "github.com/lapse/lapse/orders"

// Keys spells every Redis key: those that a shop uses, by its Namespace, and the workers' own.
type Keys struct{ orders.Namespace }

// Poisoned marks an event that has lately been copied to the Poison stream, in whose slot it lives.
func (k Keys) Poisoned(entryID string) string {
	return string(k.Namespace) + ":poisoned:{" + k.Poison() + "}:" + entryID
}

// Group is the workers' consumer group on the Events stream.
func (k Keys) Group() string { return string(k.Namespace) + ":workers" }

// RetryLock is the lock of the worker that is retrying a rule's failed orders.
func (k Keys) RetryLock(rule string) string { return string(k.Namespace) + ":lock:retries:" + rule }

// TableLock is the lock of a row in another table than the orders'.
func (k Keys) TableLock(table string, id orders.ID) string {
	return string(k.Namespace) + ":lock:table:" + table + ":" + string(id)
}

// RuleQueue is the name of a rule's delay queue.
func (k Keys) RuleQueue(rule string) string { return string(k.Namespace) + ":rule:" + rule }

// Queue is the name of the delay queue of orders.
func (k Keys) Queue() string { return string(k.Namespace) + ":queue" }

// Periodic is the name of the one-entry delay queue that hands out a periodic job.
func (k Keys) Periodic(name string) string { return string(k.Namespace) + ":chore:" + name }

// Workers is the hash in which running workers describe themselves.
func (k Keys) Workers() string { return string(k.Namespace) + ":workers" }

// Lost is the hash of the last reports of workers that fell silent.
func (k Keys) Lost() string { return string(k.Namespace) + ":lost" }

// Rate is the key that meters cancellations across workers.
func (k Keys) Rate() string { return string(k.Namespace) + ":rate" }

// Lanes is the hash that counts a rule's batches in flight during a backlog.
func (k Keys) Lanes(rule string) string { return string(k.Namespace) + ":lanes:" + rule }

// Owner is the hash that says which database this Redis serves.
func (k Keys) Owner() string { return string(k.Namespace) + ":owner" }

// Counter is a hash of counts that show when Redis has lost writes to a stream,
// in whose slot it lives.
func (k Keys) Counter(stream string) string { return string(k.Namespace) + ":counter:{" + stream + "}" }

// Witness is a key whose disappearance shows that Redis lost data. Under
// Cluster it lives in the slot of tag.
func (k Keys) Witness(tag string) string { return string(k.Namespace) + ":witness:{" + tag + "}" }
