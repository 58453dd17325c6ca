// Package postgres is Lapse's store, and the judge of every cancellation.
//
// A [Mapping] tells it, in the operator's own SQL, where a shop's orders are
// and how to cancel one. Without a mapping it keeps a ledger of its own, filled
// from events. Either way [Store.Cancel] locks the rows, tests them again in a
// fresh snapshot, and cancels, gives back and writes history in one transaction.
// So a paid order is never cancelled, none is cancelled early, and what an order
// held comes back exactly once, whatever happens to Redis or to the workers.
//
// The store uses no session state, so it works through PgBouncer in transaction
// mode, and needs no DDL rights once [Migrate] has run.
package postgres
