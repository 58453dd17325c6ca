INSERT INTO stock VALUES ('mug', 'east', 0, 10), ('mug', 'west', 0, 10);
INSERT INTO orders VALUES (1, 'pending', now()), (2, 'pending', now()), (3, 'paid', now()), (4, 'pending', now() + interval '1 hour');
INSERT INTO allocations VALUES (1, 'mug', 'east', 1), (1, 'mug', 'west', 2), (2, 'mug', 'east', 3), (3, 'mug', 'east', 6), (4, 'mug', 'west', 8);

CREATE VIEW books (entry) AS
SELECT id || ' ' || status FROM orders UNION ALL SELECT concat_ws(' ', warehouse, available, reserved) FROM stock
UNION ALL SELECT 'allocations ' || count(*) FROM allocations;
