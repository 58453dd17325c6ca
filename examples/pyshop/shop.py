"""A shop on SQLite that leaves its timeouts to Lapse, in ledger mode."""

import contextlib
import sqlite3
import threading

SCHEMA = """
CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT NOT NULL DEFAULT 'pending', refunds INTEGER NOT NULL DEFAULT 0);
CREATE TABLE stock (available INTEGER NOT NULL);
CREATE TABLE lapse_cursor (position INTEGER NOT NULL);
INSERT INTO lapse_cursor VALUES (0);
"""


class Shop:
    def __init__(self, lapse, provider, stock):
        self._lapse, self._provider = lapse, provider
        self._lock = threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.executescript(SCHEMA)
        with self.transaction() as db:
            db.execute("INSERT INTO stock VALUES (?)", [stock])

    @contextlib.contextmanager
    def transaction(self):
        with self._lock, self._db:
            yield self._db

    def check_out(self, order_id, timeout):
        with self.transaction() as db:
            db.execute("INSERT INTO orders (id) VALUES (?)", [order_id])
            db.execute("UPDATE stock SET available = available - 1")
        # A shop that can crash here sends this from an outbox, written above.
        self._lapse.create(order_id, timeout)

    def money_arrived(self, order_id):
        """Lapse decides the race. If the money lost, order.paid_late will have it refunded."""
        if self._lapse.mark_paid(order_id):
            self._fulfil(order_id)

    def confirm(self, order_id):
        """The confirm hook: "cancel" is a promise that the provider will take no money."""
        match self._provider.close(order_id):
            case "closed":
                return "cancel"
            case "charged":
                self._fulfil(order_id)
                return "paid"
            case _:
                return "wait"

    def _fulfil(self, order_id):
        with self.transaction() as db:
            db.execute("UPDATE orders SET status = 'paid' WHERE id = ?", [order_id])

    def follow_outcomes(self):
        """Handle all that is new. The cursor commits with the work, so nothing is done twice."""
        with self.transaction() as db:
            (cursor,) = db.execute("SELECT position FROM lapse_cursor").fetchone()
        while True:
            outcomes, cursor = self._lapse.outcomes(cursor)
            if not outcomes:
                return
            with self.transaction() as db:
                for outcome in outcomes:
                    order = [outcome["order_id"]]
                    if outcome["type"] == "order.paid_late":
                        db.execute("UPDATE orders SET refunds = refunds + 1 WHERE id = ?", order)
                    elif outcome["type"] == "order.cancelled":
                        cancelled = db.execute("UPDATE orders SET status = 'cancelled' WHERE id = ?", order)
                        db.execute("UPDATE stock SET available = available + ?", [cancelled.rowcount])
                db.execute("UPDATE lapse_cursor SET position = ?", [cursor])
