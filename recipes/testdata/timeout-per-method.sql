INSERT INTO products VALUES (1, 10);
INSERT INTO payment_methods VALUES ('card', '15 minutes'), ('transfer', '72 hours'), ('cash', NULL);
INSERT INTO orders VALUES
    (1, 0, 'card', false, 1, 1, now() - interval '1 hour'),
    (2, 0, 'transfer', false, 1, 2, now() - interval '73 hours'),
    (3, 1, 'card', false, 1, 50, now() - interval '1 hour'),
    (4, 0, 'transfer', false, 1, 50, now() - interval '1 hour'),
    (5, 0, 'cash', false, 1, 50, now() - interval '1 year'),
    (6, 0, 'card', true, 1, 50, now() - interval '1 year');

CREATE VIEW books (entry) AS SELECT id || ' ' || status FROM orders UNION ALL SELECT 'stock ' || stock FROM products;
