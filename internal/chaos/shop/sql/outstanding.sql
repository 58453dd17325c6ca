-- Whether any order is still to be cancelled.
SELECT EXISTS (
    SELECT FROM shop.orders o WHERE status = 'pending' AND deadline IS NOT NULL AND fate <> 'bad'
    AND NOT EXISTS (SELECT FROM shop.payments WHERE order_id = o.id))
