{{/* Pages go by ID, because a deadline expression can seldom be indexed. `open`
     stands bare, so that a partial index on it is used. $1 is the last ID of
     the page before, or NULL; $2 the page's length. */}}
{{define "after"}}($1::text IS NULL OR {{template "id" .}} > $1::text::{{.IDType}})
ORDER BY {{template "id" .}} LIMIT $2{{end}}

{{/* Returns the page's last ID, and how many of its orders are distant: due in more than $3, if that is
     given. For the others it returns arrays of the ID, the deadline and the lead of the last reminder.
     Last come the orders that are watched for late money, and so have been reopened. */}}
{{define "Page"}}
{{- $watches := and .Late (not .Ledger) (not .Ungated)}}
{{- $digits := eq .IDType "integer" "bigint" "uuid"}}
SELECT lapse_ids[lapse_count]::text, lapse_count - lapse_near_count, lapse_near, lapse_deadlines, lapse_leads, {{if $watches}}(
    SELECT ARRAY(
        SELECT lapse_id::text FROM unnest(lapse_ids) lapse_id WHERE (lapse_recorded ? lapse_id::text) IS NOT FALSE
           AND (SELECT true FROM {{.Schema}}.history_orders WHERE order_id = {{template "key"}} AND watched LIMIT 1))
    FROM {{if $digits}}{{template "ends"}}, LATERAL {{end}}{{template "recorded" .}} WHERE lapse_recorded IS DISTINCT FROM '{}'
){{else}}NULL::text[]{{end}}
FROM (
    SELECT array_agg(lapse_id) AS lapse_ids, array_agg(lapse_deadline::timestamptz) AS lapse_all, count(*) AS lapse_count
        {{- if and $watches (not $digits)}}, min({{template "key"}}) AS lapse_least, max({{template "key"}}) AS lapse_greatest{{end}}
    FROM (
        SELECT {{template "id" .}}, {{template "deadline" .}} FROM {{.Table}} o WHERE {{template "open" .}} AND {{template "after" .}}
    ) lapse_page (lapse_id, lapse_deadline)
) lapse_page, LATERAL (
    SELECT count(*), array_agg(lapse_id::text), array_agg(lapse_deadline),
        array_agg({{if .Reminds}}CASE WHEN lapse_deadline <= now() + {{.LongestLead.Microseconds}} * interval '1 microsecond' THEN (
            SELECT lead FROM {{.Schema}}.reminders WHERE order_id = {{template "key"}} AND deadline = lapse_deadline
        ) END{{else}}NULL::interval{{end}})
    FROM unnest(lapse_ids, lapse_all) lapse_order (lapse_id, lapse_deadline)
    -- The first test spares a page of distant orders from being taken apart.
    WHERE ({{template "distant" "ALL (lapse_all)"}}) IS NOT TRUE AND ({{template "distant" "lapse_deadline"}}) IS NOT TRUE
) lapse_nearby (lapse_near_count, lapse_near, lapse_deadlines, lapse_leads)
{{end}}

{{define "distant"}}(SELECT now() + $3::interval) < {{.}} AND '9999-01-01Z' > {{.}}{{end}}

{{/* Digits of one length sort as text as they do in the page, so its ends bound it,
     and no other ID need be spelt. Otherwise the bounds take in all digits. */}}
{{define "ends"}}(
    SELECT CASE WHEN alike THEN first ELSE '' END, CASE WHEN alike THEN last ELSE 'g' END
    FROM (VALUES (lapse_ids[1]::text, lapse_ids[lapse_count]::text)) ends (first, last),
        LATERAL (VALUES (length(first) = length(last) AND first NOT LIKE '-%')) test (alike)
) lapse_ends (lapse_least, lapse_greatest){{end}}

{{define "OpenIDs"}}
SELECT {{template "id" .}}::text FROM {{.Table}} o WHERE {{template "open" .}} AND {{template "after" .}}
{{end}}

{{define "AllIDs"}}
SELECT {{template "id" .}}::text FROM {{.Table}} o WHERE {{template "after" .}}
{{end}}

{{/* Records a sweep that began at $1, left $2 orders alone, and found $5 the most overdue.
     Unless $3 is NULL, it
     accounted for every order due before then, with $4 as `since`. That counts only
     for the accepted mapping, since an older one may not find the same orders overdue. */}}
{{define "Swept"}}
UPDATE {{.Schema}}.rules SET swept_at = clock_timestamp(), sweep_took = clock_timestamp() - $1, left_alone = $2,
    oldest_id = $5, oldest_since = CASE WHEN oldest_id = $5 THEN oldest_since ELSE clock_timestamp() END,
    swept_until = CASE WHEN mapping = '{{.Fingerprint}}' THEN greatest(swept_until, $3::timestamptz) ELSE swept_until END,
    swept_since = CASE WHEN mapping = '{{.Fingerprint}}' AND $3 IS NOT NULL THEN $4 ELSE swept_since END
WHERE name = '{{.Rule}}'
{{end}}

{{define "lookBack"}}now() - interval '24 hours'{{end}}
