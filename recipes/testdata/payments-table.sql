CREATE FUNCTION nth(n integer) RETURNS uuid IMMUTABLE RETURN lpad(n::text, 32, '0')::uuid;
INSERT INTO products VALUES (1, 10);
INSERT INTO orders SELECT nth(n), 'open', now() + CASE n WHEN 4 THEN interval '1 hour' ELSE '-1 hour' END FROM generate_series(1, 4) n;
INSERT INTO order_lines SELECT nth(n), 1, n FROM generate_series(1, 4) n;
INSERT INTO payments (order_id, state) VALUES (nth(2), 'started'), (nth(3), 'captured');

CREATE VIEW books (entry) AS
SELECT right(id::text, 1) || ' ' || state FROM orders UNION ALL SELECT 'stock ' || stock FROM products
UNION ALL SELECT 'payment ' || state FROM payments;
