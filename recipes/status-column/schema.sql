CREATE TABLE products (id integer PRIMARY KEY, stock integer NOT NULL CHECK (stock >= 0));
CREATE TABLE promotions (code text PRIMARY KEY, uses integer NOT NULL);

CREATE TABLE orders (
    id         bigint PRIMARY KEY,
    status     text NOT NULL CHECK (status IN ('pending', 'paid', 'cancelled')),
    promotion  text REFERENCES promotions,
    created_at timestamptz NOT NULL DEFAULT now(),
    paid_at    timestamptz
);
CREATE INDEX ON orders (id) WHERE status = 'pending';

CREATE TABLE order_lines (
    order_id   bigint NOT NULL REFERENCES orders,
    product_id integer NOT NULL REFERENCES products,
    quantity   integer NOT NULL
);
CREATE INDEX ON order_lines (order_id);

CREATE TABLE coupons (code text PRIMARY KEY, order_id bigint UNIQUE REFERENCES orders);
