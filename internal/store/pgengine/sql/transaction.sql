{{/* $1 lock timeout, $2 statement timeout, $3 idle timeout, $4 whether to pin
     plans to indexes. Returns whether Lapse is paused, whether commits wait for a
     standby, and whether the session only reads. */}}
{{define "Settings"}}
SELECT {{if .Ungated}}false{{else}}coalesce(paused_at, (SELECT paused_at FROM {{template "rule" .}})) IS NOT NULL{{end}},
    {{template "replicated"}}, {{template "readOnly"}} FROM {{.Schema}}.settings
WHERE concat(
    set_config('application_name', 'lapse {{.Namespace}}', true),
    set_config('lock_timeout', $1, true),
    set_config('statement_timeout', $2, true),
    set_config('idle_in_transaction_session_timeout', $3, true),
    {{- if .CanCheckClient}}
    set_config('client_connection_check_interval', '1s', true),
    {{- end}}
    -- A policy that hides a payment must be an error, not a wrong answer.
    set_config('row_security', 'off', true),
    set_config('jit', 'off', true),
    set_config('max_parallel_workers_per_gather', '0', true),
    set_config('enable_seqscan', (NOT $4)::text, true),
    set_config('plan_cache_mode', CASE WHEN $4 THEN 'force_generic_plan' ELSE 'force_custom_plan' END, true),
    {{template "durably"}}
) IS NOT NULL
{{end}}

{{/* What is announced must survive a crash, and a failover to a synchronous standby. */}}
{{define "durably"}}CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN set_config('synchronous_commit', 'on', true) ELSE '' END{{end}}

{{define "readOnly"}}current_setting('transaction_read_only')::boolean{{end}}

{{define "replicated"}}current_setting('synchronous_standby_names') <> ''{{end}}

{{define "Timeouts"}}
SELECT set_config('lock_timeout', $1, true), set_config('statement_timeout', $2, true)
{{end}}

{{/* Lapse's own batches queue here, instead of timing each other out on shared rows. Returns the wait. */}}
{{define "Turn"}}
SELECT clock_timestamp() - statement_timestamp() FROM pg_advisory_xact_lock(hashtextextended('lapse turn {{.Namespace}}', 0))
{{end}}

{{/* No timeout ends a transaction whose client froze in the middle of a message. */}}
{{define "EndFrozen"}}
SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
WHERE application_name = left('lapse {{.Namespace}}', 63) AND usename = current_user AND datname = current_database()
  AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite') AND backend_xid IS NOT NULL
  AND query_start < clock_timestamp() - $1::interval
{{end}}
