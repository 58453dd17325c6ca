CREATE TABLE stock (
    sku       text,
    warehouse text,
    available integer NOT NULL,
    reserved  integer NOT NULL CHECK (reserved >= 0),
    PRIMARY KEY (sku, warehouse)
);

CREATE TABLE orders (
    id         bigint PRIMARY KEY,
    status     text NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON orders (id) WHERE status = 'pending';

CREATE TABLE allocations (
    order_id  bigint NOT NULL REFERENCES orders,
    sku       text NOT NULL,
    warehouse text NOT NULL,
    quantity  integer NOT NULL,
    FOREIGN KEY (sku, warehouse) REFERENCES stock
);
CREATE INDEX ON allocations (order_id);
