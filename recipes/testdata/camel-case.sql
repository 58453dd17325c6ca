INSERT INTO "Variant" VALUES (1, 10);
INSERT INTO "Order" SELECT id, state::"OrderState", (now() - age::interval) AT TIME ZONE 'Asia/Shanghai' FROM (VALUES
    ('a', 'ArrangingPayment', '31 minutes'), ('b', 'ArrangingPayment', '1 hour'),
    ('c', 'PaymentSettled', '1 hour'), ('d', 'ArrangingPayment', '20 minutes')) v (id, state, age);
INSERT INTO "OrderLine" VALUES ('a', 1, 1), ('b', 1, 2), ('c', 1, 3), ('d', 1, 4);

CREATE VIEW books (entry) AS SELECT id || ' ' || state FROM "Order" UNION ALL SELECT 'allocated ' || "stockAllocated" FROM "Variant";
