CREATE TABLE products (id integer PRIMARY KEY, stock integer NOT NULL);

-- A method without a timeout, such as cash on delivery, never times out.
CREATE TABLE payment_methods (code text PRIMARY KEY, timeout interval);

CREATE TABLE orders (
    id           bigint PRIMARY KEY,
    status       smallint NOT NULL, -- 0 unpaid, 1 paid, 4 closed
    method       text NOT NULL REFERENCES payment_methods,
    never_expire boolean NOT NULL DEFAULT false,
    product_id   integer NOT NULL REFERENCES products,
    quantity     integer NOT NULL,
    created_at   timestamptz NOT NULL
);
CREATE INDEX ON orders (id) WHERE status = 0;
