{{/* The order's row is one that a cancellation would take, unless something is in its way. */}}
{{define "ripe"}}{{if .Cancel}}{{template "overdue" .}}{{else}}{{template "asked" .}} IS NOT NULL{{end}}{{end}}

{{/* Locks the order lapse_id if it looks cancellable. A weaker lock would not wait
     for a payment's foreign key. */}}
{{define "cancellable"}}LATERAL (
    SELECT {{if .Cancel}}{{template "deadline" .}}{{else}}{{template "asked" .}}{{end}} AS lapse_deadline,
        {{if .Plain}}o.ctid{{else}}{{template "id" .}}{{end}} AS lapse_row
    FROM {{.Table}} o
    WHERE {{template "id" .}} = lapse_id{{if .Loose}} AND {{template "id" .}}::text = {{template "key"}}{{end}} AND {{template "ripe" .}}
    FOR UPDATE OF o SKIP LOCKED
) lapse_locked
WHERE {{if .Cancel}}{{template "obstacle" .}} IS NULL{{else}}true{{end}}
    {{- if not .Unique}} AND (SELECT count(*) FROM {{.Table}} o WHERE {{template "id" .}} = lapse_id) = 1{{end}}
{{- end}}

{{/* Locks those of the orders $1 that look cancellable, with a deadline up to $2 if given.
     Returns their places in $1, their deadlines, and their rows as Cancel wants them. */}}
{{define "Lock"}}
SELECT array_agg(lapse_n::integer), array_agg(greatest(lapse_deadline, 'epoch')), array_agg(lapse_row)::text
FROM {{template "batch" .}}, {{template "cancellable" .Batch}} AND ($2::timestamptz IS NULL OR lapse_deadline <= $2)
{{end}}

{{/* A locked row cannot move, so in a plain table its address spares a look-up. */}}
{{define "locked"}}{{if .Plain}}o.ctid = ANY ($1::tid[]){{else}}{{template "id" .}} = ANY ({{template "ids" .}}){{end}}{{end}}

{{/* Cancels the locked rows $1, and writes history for their IDs $2, deadlines $3
     and trace contexts $4; if $5, they are watched for late money. It tests them again,
     because this statement's snapshot sees a payment committed in another table just
     before the lock was granted.
     Returns the time, how many rows it changed, and whether one may still be unpaid. */}}
{{define "Cancel"}}
WITH lapse_changed AS (
    {{- if .Cancel}}
    UPDATE {{.Table}} o SET {{.Cancel}}
    WHERE {{template "locked" .}} AND {{template "overdue" .}}
    {{- else}}
    DELETE FROM {{.Schema}}.confirmations lapse_asked USING {{.Table}} o
    WHERE {{template "locked" .}} AND {{template "asked" .}} IS NOT NULL
      AND lapse_asked.order_id = {{template "id" .}}::text COLLATE "C"
    {{- end}}
    RETURNING {{template "open" .}} AS open, {{template "id" .}}::text AS id, {{template "deadline" .}} AS deadline
), lapse_total AS (
    SELECT count(*) AS changed, bool_or(open) IS TRUE AS open FROM lapse_changed
), lapse_entry AS (
    INSERT INTO {{.Schema}}.history (type, rule, size, order_ids, deadlines, traceparents)
    SELECT '{{.Announce}}', '{{.Rule}}', changed, $2::text[], $3::timestamptz[], $4::text[] FROM lapse_total
    RETURNING seq, at
), lapse_indexed AS (
    INSERT INTO {{.Schema}}.history_orders (order_id, rule, seq, deadline, watched)
    SELECT id, '{{.Rule}}', (SELECT seq FROM lapse_entry), greatest(nullif(deadline, 'infinity'), (SELECT at FROM lapse_entry)), $5 FROM lapse_changed
)
-- RETURNING does not show what an AFTER trigger goes on to do.
SELECT at, changed, open OR {{if .Plain}}EXISTS (
    SELECT FROM pg_trigger WHERE tgrelid = {{.TableOID}} AND NOT tgisinternal AND tgtype & 2 = 0
){{else}}true{{end}}
FROM lapse_entry, lapse_total
{{end}}

{{define "StillUnpaid"}}
SELECT bool_or({{template "open" .}}) IS TRUE FROM {{.Table}} o WHERE {{template "id" .}} = ANY ({{template "ids" .}})
{{end}}

{{/* Returns, for each order that exists: its place in $1, its deadline if it is
     unpaid, the deadline with which the shop may have cancelled it, the row's
     spelling of its ID, how many rows have that ID, the time, the lead of its last reminder,
     and any obstacle. */}}
{{define "Inspect"}}
SELECT lapse_n::integer, lapse_row.*, statement_timestamp(),
    {{if .Reminds}}(SELECT lead FROM {{.Schema}}.reminders WHERE order_id = {{template "key"}} AND deadline = lapse_deadline){{else}}NULL::interval{{end}},
    CASE WHEN lapse_deadline <= statement_timestamp() - {{template "grace" .}} THEN {{template "obstacle" .}} END
FROM {{template "batch" .}}, LATERAL (
    SELECT CASE WHEN {{template "unpaid" .}} THEN {{template "deadline" .}} END AS lapse_deadline, {{template "asked" .}},
        {{if .Loose}}{{template "id" .}}::text{{else}}NULL{{end}}, {{if .Unique}}1{{else}}count(*) OVER (){{end}}
    FROM {{.Table}} o WHERE {{template "id" .}} = lapse_id {{if not .Unique}}ORDER BY 1 {{end}}LIMIT 1
) lapse_row
{{end}}
