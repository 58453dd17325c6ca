{{define "entry"}}h.id, h.type, h.at, h.rule, h.lead, h.order_ids, h.deadlines, h.traceparents, h.position{{end}}

{{/* Where commits wait for a standby, only the rows $3 are known to have reached it. */}}
{{define "unsent"}}SELECT seq, size FROM {{.Schema}}.history
    WHERE sent_at IS NULL AND (NOT {{template "replicated"}} OR seq = ANY ($3::bigint[])) ORDER BY sent_at, seq{{end}}

{{define "FirstUnsent"}}
SELECT seq FROM {{.Schema}}.history WHERE sent_at IS NULL ORDER BY sent_at, seq LIMIT $1
{{end}}

{{/* Marks about $1 unsent outcomes, from at most $2 rows, as sent, and returns them.
     Rows that it locks are kept from other relays, so it locks only as many as it
     would need if all had the size of the first. */}}
{{define "Unsent"}}
WITH first AS (
    {{template "unsent" .}} LIMIT 1 FOR UPDATE SKIP LOCKED
), unsent AS (
    {{template "unsent" .}} LIMIT least($2::integer, (SELECT 1 + ($1::integer - 1) / size FROM first)) FOR UPDATE SKIP LOCKED
), sent AS (
    UPDATE {{.Schema}}.history h SET sent_at = clock_timestamp()
    WHERE seq = ANY (ARRAY(
        SELECT seq FROM (SELECT seq, sum(size) OVER (ORDER BY seq) - size AS before FROM unsent) u WHERE before < $1))
    RETURNING h.*
)
SELECT {{template "entry"}} FROM sent h ORDER BY seq
{{end}}

{{/* Whoever changes many history rows takes this first, so none deadlocks. */}}
{{define "LockSettings"}}
SELECT FROM {{.Schema}}.settings FOR NO KEY UPDATE
{{end}}

{{/* Relays share this lock, and whoever unsends takes it alone. So that waits for
     the relays that may be writing to a lost Redis, and for none that start later. */}}
{{define "relays"}}hashtextextended('lapse relays {{.Namespace}}', 0){{end}}
{{define "JoinRelays"}}SELECT pg_advisory_xact_lock_shared({{template "relays" .}}){{end}}
{{define "StopRelays"}}SELECT pg_advisory_xact_lock({{template "relays" .}}){{end}}

{{/* Unsends what was sent in the last $1 before the newest announcement, and what a
     consumer group had yet to handle. A row is marked a moment before it is sent. */}}
{{define "Reannounce"}}
UPDATE {{.Schema}}.history SET sent_at = NULL
WHERE sent_at >= least((SELECT max(sent_at) FROM {{.Schema}}.history) - $1::interval,
    (SELECT unread_since - interval '5 seconds' FROM {{.Schema}}.checkpoint))
{{end}}

{{define "ReannounceSince"}}
UPDATE {{.Schema}}.history SET sent_at = NULL WHERE sent_at >= $1
{{end}}

{{define "Replay"}}
WITH replayed AS (UPDATE {{.Schema}}.history SET sent_at = NULL WHERE at >= $1 RETURNING size)
SELECT coalesce(sum(size), 0) FROM replayed
{{end}}

{{/* Sequence values commit out of order, so a reader's positions are handed out
     after the commit, under the settings lock: none appears behind a cursor. If it
     hands out any, it returns whether more rows may be waiting. */}}
{{define "Position"}}
WITH fresh AS (
    SELECT seq, size FROM {{.Schema}}.history WHERE position IS NULL
    ORDER BY position, seq LIMIT 1000 FOR UPDATE SKIP LOCKED
), placed AS (
    UPDATE {{.Schema}}.history h SET position = s.positions + f.total
    FROM (SELECT seq, sum(size) OVER (ORDER BY seq) AS total FROM fresh) f, {{.Schema}}.settings s
    WHERE h.seq = f.seq RETURNING h.position
)
UPDATE {{.Schema}}.settings SET positions = (SELECT max(position) FROM placed) WHERE EXISTS (SELECT FROM placed)
RETURNING (SELECT count(*) FROM placed) = 1000
{{end}}

{{define "NewestPosition"}}
SELECT positions FROM {{.Schema}}.settings
{{end}}

{{/* The rows that hold the $2 outcomes after position $1, from the time $3 until $4, and of the
     types $5 if there are any. Positions follow times closely but not exactly, so the range of
     positions for each time is taken from the thousand rows next to it. */}}
{{define "Outcomes"}}
WITH bounds AS MATERIALIZED (
    SELECT CASE WHEN $1::bigint > 0 OR $3::timestamptz IS NULL THEN $1 ELSE (
        SELECT min(position - size) FROM (SELECT position, size FROM {{.Schema}}.history WHERE at >= $3 ORDER BY at LIMIT 1000) h
    ) END AS first, CASE WHEN $4::timestamptz IS NULL THEN (SELECT positions FROM {{.Schema}}.settings) ELSE (
        SELECT max(position) FROM (SELECT position FROM {{.Schema}}.history WHERE at < $4 ORDER BY at DESC LIMIT 1000) h
    ) END AS last
)
SELECT {{template "entry"}} FROM (
    SELECT *, sum(least(size, position - $1)) OVER (ORDER BY position) - least(size, position - $1) AS before FROM (
        (SELECT * FROM {{.Schema}}.history WHERE $5::text[] IS NULL AND {{template "inBounds"}})
        UNION ALL
        SELECT h.* FROM (SELECT DISTINCT unnest($5)) t (wanted), LATERAL (SELECT * FROM {{.Schema}}.history WHERE type = wanted AND {{template "inBounds"}}) h
    ) h
) h WHERE before < $2 ORDER BY position
{{end}}

{{define "inBounds"}}position > (SELECT first FROM bounds) AND position <= (SELECT last FROM bounds)
    AND (at < $3 OR at >= $4) IS NOT TRUE ORDER BY position LIMIT $2::integer{{end}}

{{/* Announces late money for the orders $1, once each. An order that is seen open
     again was reopened, so its money is no longer late. */}}
{{define "SpotLate"}}
WITH lapse_seen AS (
    SELECT lapse_last.order_id, lapse_last.seq, lapse_row.reopened
    FROM {{template "batch" .}}, LATERAL (
        SELECT order_id, seq FROM {{.Schema}}.history_orders
        WHERE watched AND order_id = {{if .Loose}}(SELECT {{template "id" .}}::text COLLATE "C" FROM {{.Table}} o WHERE {{template "id" .}} = lapse_id LIMIT 1)
            {{- else}}{{template "key"}}{{end}}
        ORDER BY seq DESC LIMIT 1
    ) lapse_last, LATERAL (
        SELECT {{template "late" .}} AS paid, {{template "open" .}} IS TRUE AS reopened
        FROM {{.Table}} o WHERE lapse_last.seq IS NOT NULL AND {{template "id" .}} = lapse_id LIMIT 1
    ) lapse_row
    WHERE lapse_row.paid OR lapse_row.reopened
), unwatched AS (
    UPDATE {{.Schema}}.history_orders i SET watched = false, reopened = s.reopened FROM lapse_seen s
    WHERE i.order_id = s.order_id AND i.watched
    RETURNING s.*
), entry AS (
    INSERT INTO {{.Schema}}.history (type, size, order_ids, deadlines)
    SELECT 'order.paid_late', count(*), array_agg(order_id), array_agg((
        SELECT coalesce(deadlines[array_position(order_ids COLLATE "C", order_id)], at) FROM {{.Schema}}.history WHERE seq = closed.seq))
    FROM (SELECT DISTINCT * FROM unwatched) closed WHERE NOT reopened HAVING count(*) > 0
    RETURNING seq, order_ids
)
INSERT INTO {{.Schema}}.history_orders (order_id, seq, watched) SELECT unnest(order_ids), seq, false FROM entry
{{end}}

{{/* Those of the orders $1 that are watched for late money. It reads no table of the shop's. */}}
{{define "Watched"}}
SELECT DISTINCT order_id FROM {{.Schema}}.history_orders WHERE order_id = ANY ($1::text[]) AND watched
{{end}}

{{/* Those of the cancelled orders $1 that SpotLate could have something to say about. */}}
{{define "PaidOrOpen"}}
SELECT lapse_n::integer FROM {{template "batch" .}}, LATERAL (
    SELECT {{template "late" .}} OR {{template "open" .}} AS changed FROM {{.Table}} o WHERE {{template "id" .}} = lapse_id LIMIT 1
) lapse_row
WHERE lapse_row.changed
{{end}}

{{/* The orders of the next few cancellations after seq $1, and the last seq among them. */}}
{{define "CancelledAfter"}}
SELECT coalesce(max(seq), 0), array_agg(order_id) FROM (
    SELECT seq, order_ids, sum(size) OVER (ORDER BY seq) - size AS before
    FROM (SELECT * FROM {{.Schema}}.history WHERE seq > $1 AND type = 'order.cancelled' AND rule = '' ORDER BY seq LIMIT 2000) h
) h, unnest(order_ids) AS order_id
WHERE before < 2000
{{end}}

{{/* The seq before the history of the last $1, and the cursor into what is older. */}}
{{define "LateRanges"}}
SELECT coalesce((SELECT seq FROM {{.Schema}}.history WHERE at < now() - $1::interval ORDER BY at DESC LIMIT 1), 0), late_cursor
FROM {{.Schema}}.settings
{{end}}

{{define "SetLateCursor"}}
UPDATE {{.Schema}}.settings SET late_cursor = $1
{{end}}

{{/* For lapse_count orders whose keys go from lapse_least to lapse_greatest, gives lapse_recorded: an object whose
     keys include each that has any history. Where IDs rise with time, that is a short scan of the index
     in the place of a probe per order. It is NULL if the scan would be long, as with random IDs. */}}
{{define "recorded"}}(
    SELECT CASE WHEN count(*) <= lapse_count / 4 THEN coalesce(jsonb_object_agg(order_id, true), '{}') END FROM (
        SELECT order_id FROM {{.Schema}}.history_orders WHERE order_id BETWEEN lapse_least AND lapse_greatest
        ORDER BY order_id LIMIT lapse_count / 4 + 1
    ) lapse_between OFFSET 0
) lapse_history (lapse_recorded){{end}}
