{{define "Start"}}
UPDATE {{.Schema}}.settings SET first_start = clock_timestamp(), ledger = $1 WHERE first_start IS NULL
{{end}}

{{define "Pulse"}}
SELECT clock_timestamp(), paused_at IS NOT NULL,
    (SELECT true FROM {{.Schema}}.history WHERE sent_at IS NULL ORDER BY sent_at, seq LIMIT 1) IS NOT NULL, epoch,
    (ledger <> $1) IS TRUE
FROM {{.Schema}}.settings
{{end}}

{{/* Moves the epoch from $1 to $2, and holds the known orders if $3. */}}
{{define "ChangeEpoch"}}
UPDATE {{.Schema}}.settings SET epoch = $2, held_at = CASE WHEN $3 THEN clock_timestamp() ELSE held_at END
WHERE epoch = $1
{{end}}

{{define "Pause"}}
UPDATE {{.Schema}}.settings SET paused_at = coalesce(paused_at, clock_timestamp())
{{end}}

{{define "Resume"}}
UPDATE {{.Schema}}.settings SET paused_at = NULL, held_at = '-infinity'
{{end}}

{{define "Fail"}}
INSERT INTO {{.Schema}}.failures AS f (order_id, reason, hook)
SELECT * FROM unnest($1::text[], $2::text[], $3::boolean[]) ORDER BY 1
ON CONFLICT (order_id) DO UPDATE
SET reason = excluded.reason, hook = excluded.hook, attempts = f.attempts + 1, last_at = now()
{{end}}

{{define "Recover"}}
DELETE FROM {{.Schema}}.failures WHERE order_id = ANY ($1::text[])
{{end}}
