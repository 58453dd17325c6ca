{{/* Locks the orders that look cancellable, and returns their places in $1 and
     their deadlines. A weaker lock would not wait for a payment's foreign key. */}}
{{define "Lock"}}
SELECT array_agg(lapse_n::integer), array_agg(greatest(lapse_deadline, 'epoch'))
FROM {{template "batch" .}}, LATERAL (
    SELECT {{if .Cancel}}{{template "deadline" .}}{{else}}{{template "asked" .}}{{end}} AS lapse_deadline
    FROM {{.Table}} o
    WHERE {{template "id" .}} = lapse_id
      AND {{if .Cancel}}{{template "overdue" .}}{{else}}{{template "asked" .}} IS NOT NULL{{end}}
    FOR UPDATE OF o SKIP LOCKED
) lapse_locked
{{end}}

{{/* Tests again: this statement's snapshot sees a payment that was committed in
     another table just before the lock was granted. */}}
{{define "Cancel"}}
{{- if .Cancel}}
UPDATE {{.Table}} o SET {{.Cancel}}
WHERE {{template "id" .}} = ANY ({{template "ids" .}}) AND {{template "overdue" .}}
{{- else}}
DELETE FROM {{.Schema}}.confirmations WHERE order_id IN (
    SELECT {{template "id" .}}::text COLLATE "C" FROM {{.Table}} o
    WHERE {{template "id" .}} = ANY ({{template "ids" .}}) AND {{template "asked" .}} IS NOT NULL)
{{- end}}
{{end}}

{{/* Writes history for $1 (the same IDs as text in $2), with deadlines $3 and
     trace contexts $4. Returns its time, and how many orders are still unpaid. */}}
{{define "Record"}}
WITH lapse_after AS (
    SELECT {{template "id" .}}::text AS id, {{template "open" .}} AS open,
        {{if .Paid}}{{template "deadline" .}}{{else}}NULL::timestamptz{{end}} AS deadline
    FROM {{.Table}} o WHERE {{template "id" .}} = ANY ({{template "ids" .}})
), entry AS (
    INSERT INTO {{.Schema}}.history (type, size, order_ids, deadlines, traceparents)
    VALUES ('order.cancelled', cardinality($2::text[]), $2, $3, $4)
    RETURNING seq, at
), indexed AS (
    INSERT INTO {{.Schema}}.history_orders (order_id, seq, deadline, watched)
    SELECT id, (SELECT seq FROM entry), deadline, {{if .Paid}}true{{else}}false{{end}} FROM lapse_after
)
SELECT at, (SELECT count(*) FROM lapse_after WHERE open) FROM entry
{{end}}

{{/* Returns, for each order that exists: its place in $1, its deadline if it is
     unpaid, and the deadline with which the shop may have cancelled it. */}}
{{define "Inspect"}}
SELECT lapse_n::integer, lapse_row.*, statement_timestamp()
FROM {{template "batch" .}}, LATERAL (
    SELECT CASE WHEN {{template "unpaid" .}} THEN {{template "deadline" .}} END, {{template "asked" .}}
    FROM {{.Table}} o WHERE {{template "id" .}} = lapse_id LIMIT 1
) lapse_row
{{end}}
