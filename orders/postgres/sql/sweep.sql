{{/* Pages go by ID, because a deadline expression can seldom be indexed. `open`
     stands bare, so that a partial index on it is used. $1 is the last ID of
     the page before, or NULL; $2 the page's length. */}}
{{define "after"}}($1::text IS NULL OR {{template "id" .}} > $1::text::{{.IDType}})
ORDER BY {{template "id" .}} LIMIT $2{{end}}

{{define "Page"}}
SELECT {{template "id" .}}::text, {{template "deadline" .}} FROM {{.Table}} o
WHERE {{template "open" .}} AND {{template "after" .}}
{{end}}

{{define "OpenIDs"}}
SELECT {{template "id" .}}::text FROM {{.Table}} o WHERE {{template "open" .}} AND {{template "after" .}}
{{end}}

{{define "AllIDs"}}
SELECT {{template "id" .}}::text FROM {{.Table}} o WHERE {{template "after" .}}
{{end}}

{{define "Swept"}}
UPDATE {{.Schema}}.settings SET swept_at = clock_timestamp(), left_alone = $1
{{end}}

{{define "Since"}}
SELECT now(), coalesce(first_start, now()) FROM {{.Schema}}.settings
{{end}}
