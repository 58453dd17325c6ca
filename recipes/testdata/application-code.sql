INSERT INTO products VALUES (1, 10);
INSERT INTO orders VALUES
    (1, 'pending', 1, 1, now(), NULL), (2, 'pending', 1, 2, now(), NULL),
    (3, 'paid', 1, 50, now(), now()), (4, 'pending', 1, 50, now() + interval '1 hour', NULL);

CREATE VIEW books (entry) AS SELECT id || ' ' || status FROM orders UNION ALL SELECT 'stock ' || stock FROM products;
