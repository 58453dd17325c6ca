{{/* The holds that bind this mapping. */}}
{{define "binding"}}{{template "mine" .}} AND mapping IN ('', '{{.Fingerprint}}'){{end}}

{{/* The brake has stopped this mapping, or all, from cancelling what is not approved. */}}
{{define "stopped"}}EXISTS (SELECT FROM {{template "stops" .}}){{end}}
{{define "stops"}}{{.Schema}}.worker_holds WHERE {{template "mine" .}} AND cause = 'brake' AND subject IN ('', '{{.Fingerprint}}'){{end}}

{{/* A worker that has not been seen for this long is gone. */}}
{{define "lately"}}clock_timestamp() - interval '5 seconds'{{end}}

{{/* Workers are running with the rule's accepted mapping. */}}
{{define "mappingRuns"}}((mappings_seen ->> name)::timestamptz > {{template "lately"}}){{end}}

{{/* What keeps the overdue order lapse_id, due at lapse_deadline, from being
     cancelled: an store.Result, or NULL. Scalar subqueries stay index probes,
     where an EXISTS could have the whole table hashed. */}}
{{define "obstacle"}}{{if .Ungated}}NULL::text{{else}}CASE
    WHEN (SELECT EXISTS (SELECT FROM {{.Schema}}.holds)) AND (
        SELECT cause NOT IN ('brake', 'revived') OR lapse_deadline <= deadline FROM {{.Schema}}.holds
        WHERE order_id = {{template "key"}} AND {{template "binding" .}}) THEN 'held'
    {{- if not .Ledger}}
    WHEN {{if .InBatch}}((
        SELECT lapse_recorded FROM (
            SELECT min({{template "key"}}), max({{template "key"}}), count(*) FROM unnest({{template "ids" .}}) lapse_id
        ) lapse_range (lapse_least, lapse_greatest, lapse_count), LATERAL {{template "recorded" .}}
    ) ? lapse_id::text) IS NOT FALSE AND {{end}}(SELECT true FROM {{.Schema}}.history_orders WHERE {{template "mine" .}} AND order_id = {{template "key"}} AND deadline >= lapse_deadline LIMIT 1) THEN 'revived'
    WHEN (SELECT {{template "stopped" .}})
        THEN (SELECT 'unexpected' WHERE (SELECT approved FROM {{.Schema}}.overdue WHERE {{template "mine" .}} AND order_id = {{template "key"}}) IS NOT TRUE)
    WHEN (lapse_deadline < (SELECT swept_until - {{template "grace" .}} FROM {{template "rule" .}})) IS TRUE
        AND (SELECT true FROM {{.Schema}}.overdue WHERE {{template "mine" .}} AND order_id = {{template "key"}}) IS NULL THEN 'unexpected'
    {{- end}}
END{{end}}{{end}}

{{define "key"}}lapse_id::text COLLATE "C"{{end}}

{{/* Holds the orders $1, with deadlines $2, for the cause $3 and the reason $4; $5
     and $6 are holds.precaution and holds.mapping. Only a hold of the brake or of a
     revived order is replaced, since it may have run out or bind another mapping. */}}
{{define "Hold"}}
INSERT INTO {{.Schema}}.holds AS h (order_id, deadline, cause, reason, precaution, mapping, rule)
SELECT DISTINCT ON (1) *, $3::text, $4::text, $5::boolean, $6::text, '{{.Rule}}' FROM unnest($1::text[], $2::timestamptz[]) ORDER BY 1
ON CONFLICT (rule, order_id) DO UPDATE
SET deadline = excluded.deadline, cause = excluded.cause, reason = excluded.reason, since = excluded.since,
    precaution = excluded.precaution, mapping = excluded.mapping
WHERE h.cause IN ('brake', 'revived') AND (h.mapping <> '' OR h.deadline < excluded.deadline OR excluded.cause = 'restore')
{{end}}

{{/* Holds those of the ledger's orders $1 that are pending, for the reasons $2. */}}
{{define "HoldForBadEvents"}}
INSERT INTO {{.Schema}}.holds (order_id, cause, reason)
SELECT o.id, 'bad_event', reason FROM unnest($1::text[], $2::text[]) e (id, reason)
JOIN {{.Schema}}.ledger o ON o.id = e.id COLLATE "C" AND o.status = 'pending'
ON CONFLICT (rule, order_id) DO UPDATE SET cause = excluded.cause, reason = excluded.reason, since = excluded.since
{{end}}

{{/* Whoever changes many holds takes this lock first, and writers of the ledger share
     it. So when all orders are held, a new one is either seen or sees the loss itself. */}}
{{define "holdsLock"}}hashtextextended('lapse holds {{.Namespace}}', 0){{end}}
{{define "LockHolds"}}SELECT pg_advisory_xact_lock({{template "holdsLock" .}}){{end}}
{{define "ShareHolds"}}SELECT pg_advisory_xact_lock_shared({{template "holdsLock" .}}){{end}}

{{/* Holds the ledger's open orders for the cause $1 and the reason $2, and those to
     come whose stamp is up to $3. */}}
{{define "HoldLedger"}}
WITH noted AS (
    UPDATE {{.Schema}}.settings SET lost_cause = $1, lost_reason = $2, lost_at = clock_timestamp(), lost_stamp = greatest(lost_stamp, $3)
)
INSERT INTO {{.Schema}}.holds (order_id, cause, reason)
SELECT id, $1::text, $2::text FROM {{.Schema}}.ledger WHERE idle_since IS NULL
ON CONFLICT (rule, order_id) DO UPDATE SET since = excluded.since
{{end}}

{{/* Holds a worker for the causes $1, subjects $2 and reasons $3, unless they have
     just been approved, and keeps the brake's hold on its mapping alive. */}}
{{define "HoldWorker"}}
WITH alive AS (
    UPDATE {{.Schema}}.worker_holds SET seen_at = clock_timestamp() WHERE cause = 'brake' AND subject = '{{.Fingerprint}}'
)
INSERT INTO {{.Schema}}.worker_holds (cause, subject, reason)
SELECT e.* FROM unnest($1::text[], $2::text[], $3::text[]) e (cause, subject, reason), {{.Schema}}.settings
WHERE CASE cause WHEN 'cutover' THEN NOT cutover_approved ELSE subject = ANY (safeguards) END
ON CONFLICT (rule, cause, subject) DO UPDATE SET seen_at = excluded.seen_at
{{end}}

{{/* Forgets the holds on workers that are gone, with the orders that only their mapping held. */}}
{{define "ForgetWorkerHolds"}}
WITH gone AS (
    DELETE FROM {{.Schema}}.worker_holds WHERE seen_at < {{template "lately"}} AND (cause, subject) <> ('brake', '')
    RETURNING cause, subject
)
DELETE FROM {{.Schema}}.holds
WHERE (SELECT EXISTS (TABLE gone)) AND cause = 'brake' AND mapping IN (SELECT subject FROM gone WHERE cause = 'brake')
{{end}}

{{/* A precaution counts from when its order is due. */}}
{{define "inForce"}}(NOT precaution OR deadline <= now()){{end}}

{{/* Ends the holds of the orders $1, or if that is NULL, all that were placed by $2.
     The brake's count as placed when it tripped. Returns how many were in force. */}}
{{define "ApproveOrders"}}
WITH ended AS (
    DELETE FROM {{.Schema}}.holds
    WHERE {{template "mine" .}} AND order_id = ANY ($1::text[]) OR $1 IS NULL AND (since <= $2 OR cause = 'brake' AND (
        SELECT EXISTS (SELECT FROM {{.Schema}}.worker_holds WHERE cause = 'brake' AND since <= $2)))
    RETURNING *
), listed AS (
    INSERT INTO {{.Schema}}.overdue (rule, order_id, deadline, approved)
    SELECT rule, order_id, deadline, true FROM ended WHERE deadline <= now()
    ON CONFLICT (rule, order_id) DO UPDATE SET approved = true
), forgiven AS (
    UPDATE {{.Schema}}.history_orders i SET deadline = NULL FROM ended e
    WHERE i.order_id = e.order_id AND i.rule = e.rule AND e.cause = 'revived'
)
SELECT count(*) FROM ended WHERE {{template "inForce"}}
{{end}}

{{/* Ends the holds on workers that were placed by $1. What the held mapping would have
     cancelled since the brake tripped is no surprise. */}}
{{define "ApproveWorkers"}}
WITH ended AS (DELETE FROM {{.Schema}}.worker_holds WHERE since <= $1 RETURNING *), accepted AS (
    UPDATE {{.Schema}}.rules r SET
        mapping = coalesce((SELECT subject FROM ended WHERE rule = name AND cause = 'brake' AND subject <> '' ORDER BY since DESC LIMIT 1), mapping),
        swept_until = (SELECT least(r.swept_until, min(swept_until)) FROM ended WHERE rule = name)
)
UPDATE {{.Schema}}.settings s SET approved_at = $1,
    safeguards = ARRAY(SELECT unnest(safeguards) EXCEPT SELECT subject FROM ended WHERE cause = 'safeguard'),
    cutover_approved = cutover_approved OR EXISTS (SELECT FROM ended WHERE cause = 'cutover'),
    lost_at = CASE WHEN lost_at > $1 THEN lost_at END, lost_stamp = CASE WHEN lost_at > $1 THEN lost_stamp END
{{end}}

{{define "hold"}}SELECT rule, order_id, cause, reason, since, {{template "heldDeadline" .}}, precaution FROM {{.Schema}}.holds h{{end}}

{{define "Holds"}}
{{template "hold" .}} WHERE {{template "mine" .}} AND {{template "inForce"}} AND order_id > $1 ORDER BY order_id LIMIT $2
{{end}}

{{define "HoldsOf"}}
{{template "hold" .}} WHERE {{template "mine" .}} AND order_id = ANY ($1::text[]) ORDER BY order_id
{{end}}

{{define "heldDeadline"}}coalesce(h.deadline, (
    SELECT coalesce(changed_deadline, created_deadline) FROM {{.Schema}}.ledger WHERE id = h.order_id AND idle_since IS NULL)){{end}}

{{define "WorkerHolds"}}
SELECT rule, '', cause, reason, since, NULL::timestamptz, false FROM {{.Schema}}.worker_holds ORDER BY since, subject
{{end}}

{{/* For each of the causes $1 that holds any order: how many, counting up to $2, and since when. */}}
{{define "HeldCounts"}}
SELECT '{{.Rule}}', c, count(*), min(since) FROM unnest($1::text[]) c, LATERAL (
    SELECT since FROM {{.Schema}}.holds WHERE {{template "mine" .}} AND cause = c AND {{template "inForce"}} LIMIT $2
) h GROUP BY c ORDER BY c
{{end}}

{{/* For each rule and cause: how many orders it holds, since when, and how many of them are overdue. */}}
{{define "HeldAndOverdue"}}
SELECT rule, cause, count(*), min(since),
    count(*) FILTER (WHERE {{template "heldDeadline" .}} <= now() - CASE rule WHEN '' THEN {{template "grace" .}} ELSE '0' END)
FROM {{.Schema}}.holds h WHERE {{template "inForce"}} GROUP BY rule, cause ORDER BY rule, cause
{{end}}
