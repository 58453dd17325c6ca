{{define "state"}}o.id, o.status, o.created_stamp IS NOT NULL, {{template "deadline" .}}, o.paid_at IS NOT NULL,
    CASE WHEN o.status <> 'pending' THEN ''
         WHEN o.held IS NOT NULL THEN o.held
         WHEN o.known_at <= (SELECT held_at FROM {{.Schema}}.settings) THEN 'Redis lost data, which may have held its payment'
         ELSE '' END{{end}}

{{/* Takes one row per order. The result is the same for events in any order:
     the first creation and the last change win, and a payment is final. A
     cancelled order only ever learns that it was paid. */}}
{{define "Upsert"}}
INSERT INTO {{.Schema}}.ledger AS o
    (id, created_stamp, created_deadline, changed_stamp, changed_deadline, known_at, held, status, paid_at, idle_since)
SELECT id, created, CASE WHEN created IS NOT NULL THEN created_deadline END,
    changed, CASE WHEN changed IS NOT NULL THEN changed_deadline END, known_at, CASE WHEN NOT paid THEN held END,
    CASE WHEN paid THEN 'paid' ELSE 'pending' END, CASE WHEN paid THEN now() END,
    CASE WHEN paid OR created IS NULL THEN now() END
FROM (
    SELECT id, nullif(created, 0) AS created, created_deadline, nullif(changed, 0) AS changed, changed_deadline,
        known_at, nullif(held, '') AS held, paid IS TRUE AS paid
    FROM unnest($1::text[], $2::bigint[], $3::timestamptz[], $4::bigint[], $5::timestamptz[], $6::timestamptz[], $7::text[], $8::boolean[])
        AS e (id, created, created_deadline, changed, changed_deadline, known_at, held, paid)
) e
ON CONFLICT (id) DO UPDATE SET
    created_stamp = least(o.created_stamp, excluded.created_stamp),
    created_deadline = CASE WHEN o.status <> 'cancelled' AND (o.created_stamp IS NULL OR excluded.created_stamp < o.created_stamp)
        THEN excluded.created_deadline ELSE o.created_deadline END,
    changed_stamp = greatest(o.changed_stamp, excluded.changed_stamp),
    changed_deadline = CASE WHEN o.status <> 'cancelled' AND (o.changed_stamp IS NULL OR excluded.changed_stamp > o.changed_stamp)
        THEN excluded.changed_deadline ELSE o.changed_deadline END,
    paid_at = coalesce(o.paid_at, excluded.paid_at),
    status = CASE o.status WHEN 'pending' THEN excluded.status ELSE o.status END,
    held = CASE WHEN o.status = 'pending' AND excluded.status = 'pending' THEN coalesce(excluded.held, o.held) END,
    idle_since = CASE WHEN o.status <> 'pending' THEN o.idle_since
        WHEN excluded.status = 'paid' OR coalesce(o.created_stamp, excluded.created_stamp) IS NULL THEN now() END
RETURNING {{template "state" .}}
{{end}}

{{define "States"}}
SELECT {{template "state" .}} FROM {{.Schema}}.ledger o WHERE o.id = ANY ($1::text[])
{{end}}

{{define "Unhold"}}
UPDATE {{.Schema}}.ledger SET held = NULL, known_at = clock_timestamp() WHERE id = ANY ($1::text[]) AND status = 'pending'
{{end}}
