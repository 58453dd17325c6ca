"""Send customers of seven kinds through the shop, then audit it. Exits 1 if the books are wrong."""

import argparse
import collections
import os
import random
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import lapse
from shop import Shop

EACH, STOCK = 10, 100
# An order's status, and how often it was refunded.
PAID, CANCELLED, REFUNDED = ("paid", 0), ("cancelled", 0), ("cancelled", 1)


class Provider:
    """Stands in for a payment provider."""

    def __init__(self):
        self.answers = {}

    def close(self, order_id):
        """Close the order's payment page, unless money was taken or is on its way."""
        answers = self.answers.get(order_id, ["closed"])
        return answers.pop(0) if len(answers) > 1 else answers[0]


class Customers:
    def __init__(self, shop, provider, client, patience):
        self.shop, self.provider, self.client = shop, provider, client
        self.give_up = time.monotonic() + patience

    def wait_for_lapse(self, order_id):
        while self.client.status(order_id) == "pending":
            if time.monotonic() > self.give_up:
                raise TimeoutError(f"order {order_id} is still pending; check confirm.url and the secret")
            time.sleep(0.2)

    def pays(self, order_id):
        self.shop.check_out(order_id, "1h")
        self.shop.money_arrived(order_id)

    def walks_away(self, order_id):
        self.shop.check_out(order_id, "1s")

    def has_the_deadline_cut(self, order_id):
        self.shop.check_out(order_id, "1h")
        self.client.change_deadline(order_id, datetime.now(timezone.utc))

    def pays_but_the_webhook_is_lost(self, order_id):
        self.provider.answers[order_id] = ["charged"]
        self.shop.check_out(order_id, "1s")

    def has_a_slow_bank(self, order_id):
        self.provider.answers[order_id] = ["processing", "charged"]
        self.shop.check_out(order_id, "1s")

    def transfers_at_the_deadline(self, order_id):
        self.shop.check_out(order_id, "1s")
        time.sleep(random.uniform(0.95, 1.05))
        self.shop.money_arrived(order_id)

    def transfers_too_late(self, order_id):
        self.shop.check_out(order_id, "1s")
        self.wait_for_lapse(order_id)
        self.shop.money_arrived(order_id)
        self.shop.money_arrived(order_id)  # providers repeat their webhooks


RIGHT_ENDS = {
    Customers.pays: {PAID},
    Customers.walks_away: {CANCELLED},
    Customers.has_the_deadline_cut: {CANCELLED},
    Customers.pays_but_the_webhook_is_lost: {PAID},
    Customers.has_a_slow_bank: {PAID},
    Customers.transfers_at_the_deadline: {PAID, REFUNDED},
    Customers.transfers_too_late: {REFUNDED},
}


def trade(customers):
    """Return each order's kind of customer, once Lapse has settled them all."""
    run = uuid.uuid4().hex[:8]
    kinds = {f"{run}/{n}": kind for n, kind in enumerate(list(RIGHT_ENDS) * EACH)}

    def visit(order_id):
        kinds[order_id](customers, order_id)
        customers.wait_for_lapse(order_id)

    with ThreadPoolExecutor(len(kinds)) as pool:
        list(pool.map(visit, kinds))
    return kinds


def audit(shop, client, kinds):
    """Return a count of how the orders ended, and what is wrong."""
    with shop.transaction() as db:
        rows = db.execute("SELECT id, status, refunds FROM orders").fetchall()
        (available,) = db.execute("SELECT available FROM stock").fetchone()

    faults, ends = [], collections.Counter()
    for order_id, status, refunds in rows:
        kind, in_ledger = kinds[order_id], client.status(order_id)
        ends[kind.__name__.replace("_", " "), status + (", refunded" if refunds else "")] += 1
        if (status, refunds) not in RIGHT_ENDS[kind] or status != in_ledger:
            faults.append(f"order {order_id} ({kind.__name__}) is {status} with {refunds} refunds; Lapse says {in_ledger}")

    sold = sum(status == "paid" for _, status, _ in rows)
    if available != STOCK - sold:
        faults.append(f"{sold} of {STOCK} were sold, but {available} are in stock")
    return ends, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lapse", default="http://127.0.0.1:8780", help="a worker's URL")
    parser.add_argument("--port", type=int, default=8781, help="the hook's port, on 127.0.0.1")
    parser.add_argument("--patience", type=float, default=60, help="seconds to wait for Lapse")
    args = parser.parse_args()
    secret = os.environ.get("LAPSE_CONFIRM_SECRET") or parser.error("set LAPSE_CONFIRM_SECRET, as for the worker")

    client, provider = lapse.Client(args.lapse, os.environ.get("LAPSE_HTTP_TOKEN")), Provider()
    shop = Shop(client, provider, STOCK)
    hook = lapse.hook_server(("127.0.0.1", args.port), secret, shop.confirm)
    threading.Thread(target=hook.serve_forever, daemon=True).start()

    customers = Customers(shop, provider, client, args.patience)
    kinds = trade(customers)
    while True:  # the last outcomes may take a moment to be listed
        shop.follow_outcomes()
        ends, faults = audit(shop, client, kinds)
        if not faults or time.monotonic() > customers.give_up:
            break
        time.sleep(0.2)

    for (kind, end), count in sorted(ends.items()):
        print(f"{kind:30} {count:3} {end}")
    if faults:
        sys.exit("\n".join(faults))
    print(f"The books are right for all {len(kinds)} orders.")


if __name__ == "__main__":
    try:
        main()
    except (OSError, lapse.Problem) as error:
        sys.exit(f"pyshop: {error}")
