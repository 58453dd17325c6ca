{{/* The fields of store.SweepState. */}}
{{define "SweepState"}}
{{- if .Ungated}}
SELECT now(), {{template "lookBack"}}, now(), false, NULL::timestamptz, NULL::timestamptz, false, false, NULL, false
{{- else}}
SELECT now(), coalesce(default_since, {{template "lookBack"}}), coalesce(first_start, now()),
    CASE WHEN first_start IS NULL THEN {{template "addedLater" .}} ELSE added_later END, swept_until, swept_since,
    (mapping = '{{.Fingerprint}}') IS TRUE, (mapping <> '{{.Fingerprint}}' AND {{template "mappingRuns"}}) IS TRUE,
    (SELECT min(subject) FROM {{template "stops" .}}),
    EXISTS (SELECT FROM {{.Schema}}.holds WHERE cause = 'brake' AND NOT precaution AND {{template "binding" .}})
FROM {{.Schema}}.checkpoint LEFT JOIN {{.Schema}}.rules ON name = '{{.Rule}}'
{{- end}}
{{end}}

{{/* Those of the overdue orders $1, with deadlines $2, that are listed, wait for a retry or have
     an obstacle: their indexes, and those three facts. Listed ones due before $3 are left alone. */}}
{{define "Known"}}
SELECT * FROM (
    SELECT lapse_n::integer - 1, listed, {{if .Ungated}}false{{else}}{{template "retrying" .}}{{end}} AS retrying,
        CASE WHEN NOT listed OR lapse_deadline >= $3 THEN {{template "obstacle" .Batch}} END AS obstacle
    FROM unnest($1::text[], $2::timestamptz[]) WITH ORDINALITY e (lapse_id, lapse_deadline, lapse_n), LATERAL (
        SELECT {{if or .Ledger .Ungated}}false{{else}}(
            SELECT (SELECT true FROM {{.Schema}}.overdue WHERE {{template "mine" .}} AND order_id BETWEEN min({{template "key"}}) AND max({{template "key"}}) ORDER BY order_id LIMIT 1)
            IS TRUE FROM unnest($1::text[]) lapse_id
        ) AND (SELECT true FROM {{.Schema}}.overdue WHERE {{template "mine" .}} AND order_id = {{template "key"}}) IS TRUE{{end}} OFFSET 0
    ) l (listed) OFFSET 0
) known WHERE listed OR retrying OR obstacle IS NOT NULL
{{end}}

{{define "List"}}
INSERT INTO {{.Schema}}.overdue (order_id, deadline, rule) SELECT *, '{{.Rule}}' FROM unnest($1::text[], $2::timestamptz[]) ORDER BY 1
ON CONFLICT DO NOTHING
{{end}}

{{/* Up to $3 listed orders after $1. Those due before $2 are left alone, and may
     be millions that never change. Those of a sweep that is under way are in hand. */}}
{{define "ListedAfter"}}
SELECT order_id FROM {{.Schema}}.overdue
WHERE {{template "mine" .}} AND order_id > $1 AND deadline >= $2 AND deadline < (SELECT swept_until FROM {{template "rule" .}}) ORDER BY order_id LIMIT $3
{{end}}

{{define "Unlist"}}
DELETE FROM {{.Schema}}.overdue WHERE {{template "mine" .}} AND order_id = ANY ($1::text[])
{{end}}

{{/* Stops the mapping $1, or every mapping if that is empty, for the reason $2. Returns since when. */}}
{{define "Stop"}}
INSERT INTO {{.Schema}}.worker_holds (rule, cause, subject, reason, swept_until)
VALUES ('{{.Rule}}', 'brake', $1::text, $2::text, (SELECT swept_until FROM {{template "rule" .}}))
ON CONFLICT (rule, cause, subject) DO UPDATE SET seen_at = excluded.seen_at
RETURNING since
{{end}}

{{define "EndStop"}}
DELETE FROM {{template "stops" .}}
{{end}}

{{define "ApprovedSince"}}
SELECT (approved_at >= $1) IS TRUE FROM {{.Schema}}.settings
{{end}}

{{/* The places in $1 of the orders whose rows were written no earlier than the first of the orders $2. */}}
{{define "WrittenSince"}}
SELECT lapse_n::integer FROM {{template "batch" .}}
WHERE (SELECT min(age(o.xmin)) FROM {{.Table}} o WHERE {{template "id" .}} = lapse_id)
    <= (SELECT max(age(o.xmin)) FROM {{.Table}} o WHERE {{template "id" .}} = ANY ($2::{{.IDType}}[]))
{{end}}

{{/* Up to $2 holds after the order $1 that bind this mapping. */}}
{{define "HoldsAfter"}}
{{template "hold" .}} WHERE order_id > $1 AND {{template "binding" .}} ORDER BY order_id LIMIT $2
{{end}}

{{define "EndHolds"}}
DELETE FROM {{.Schema}}.holds WHERE {{template "mine" .}} AND order_id = ANY ($1::text[])
{{end}}

{{/* The orders that were held as a precaution go on as if a sweep had found them. */}}
{{define "EndPrecautions"}}
WITH ended AS (DELETE FROM {{.Schema}}.holds WHERE cause = 'brake' AND precaution AND {{template "binding" .}} RETURNING rule, order_id, deadline)
INSERT INTO {{.Schema}}.overdue (rule, order_id, deadline) SELECT * FROM ended WHERE deadline <= now() ON CONFLICT DO NOTHING
{{end}}

{{define "AcceptMapping"}}
WITH accepted AS (UPDATE {{.Schema}}.rules SET mapping = '{{.Fingerprint}}' WHERE name = '{{.Rule}}' RETURNING name)
UPDATE {{.Schema}}.checkpoint SET mappings_seen = mappings_seen || jsonb_build_object(name, clock_timestamp()) FROM accepted
{{end}}
