SELECT
    count(*) FILTER (WHERE status = 'pending'),
    count(*) FILTER (WHERE status = 'paid'),
    count(*) FILTER (WHERE status = 'cancelled'),
    count(*) FILTER (WHERE paid_at IS NOT NULL AND (status <> 'paid' OR cancelled_at IS NOT NULL)),
    count(*) FILTER (WHERE cancelled_at < expires_at),
    count(*) FILTER (WHERE version > 2),
    (SELECT count(*) FROM shop.stock LEFT JOIN (
        SELECT sku, sum(quantity) AS held FROM shop.order_lines JOIN shop.orders ON id = order_id
        WHERE status <> 'cancelled' GROUP BY sku
     ) h USING (sku) WHERE available + coalesce(held, 0) <> supplied),
    (SELECT count(*) FROM shop.coupons JOIN shop.orders ON id = order_id WHERE status = 'cancelled'),
    coalesce(percentile_disc(0.5) WITHIN GROUP (ORDER BY cancelled_at - expires_at), '0'),
    coalesce(percentile_disc(0.99) WITHIN GROUP (ORDER BY cancelled_at - expires_at), '0'),
    coalesce(max(cancelled_at - expires_at), '0')
FROM shop.orders
