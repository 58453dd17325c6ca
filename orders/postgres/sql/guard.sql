{{/* What `lapse guard` prints. */}}
{{define "guard" -}}
-- Lapse's guard. A write to the payments table locks the order's row, so that it
-- and a cancellation take turns, and fails with SQLSTATE 23514 if it would make a
-- cancelled order paid. Any other write passes. Run this as the owner of both
-- tables, and again after a change to `unpaid` or `cancel`.
BEGIN;
SET LOCAL lock_timeout = '3s';

-- Being STABLE, this sees the tables as they were before the calling statement.
CREATE OR REPLACE FUNCTION {{.WasUnpaid}}(p {{.Table}}) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = {{.SearchPath}} AS $lapse$
#variable_conflict use_column
BEGIN
    RETURN EXISTS (SELECT FROM {{.Orders}} o WHERE ({{.Match}})
        AND ({{.Paid}}) IS NOT TRUE);
END $lapse$;

CREATE OR REPLACE FUNCTION {{.Function}}() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = {{.SearchPath}} AS $lapse$
#variable_conflict use_column
DECLARE
    p ALIAS FOR NEW;
    lapse_order text;
BEGIN
    -- Under a shared lock, two payments that go on to update the order would deadlock.
    PERFORM FROM {{.Orders}} o WHERE {{.Match}} FOR NO KEY UPDATE OF o;
    IF TG_WHEN = 'AFTER' THEN
        SELECT o.{{.ID}} INTO lapse_order FROM {{.Orders}} o WHERE ({{.Match}})
            AND ({{.Cancelled}})
            AND ({{.Paid}});
        IF FOUND THEN
            RAISE check_violation USING CONSTRAINT = TG_NAME,
                MESSAGE = format('order %s is cancelled, and cannot be paid', lapse_order),
                HINT = 'Refund the money, or reopen the order first.';
        END IF;
    END IF;
    RETURN NEW;
END $lapse$;

CREATE OR REPLACE TRIGGER {{.Lock}} BEFORE INSERT OR UPDATE ON {{.Table}}
FOR EACH ROW EXECUTE FUNCTION {{.Function}}();
CREATE OR REPLACE TRIGGER {{.Refuse}} AFTER INSERT OR UPDATE ON {{.Table}}
FOR EACH ROW WHEN ({{.WasUnpaid}}(NEW)) EXECUTE FUNCTION {{.Function}}();
COMMIT;
{{end}}

{{/* The table that $1 names, as SQL or exactly, and the search path by which the
     mapping's names are found. */}}
{{define "GuardedTable"}}
SELECT format('%I.%I', nspname, relname), nspname, relname,
    array_to_string(ARRAY(SELECT quote_ident(s) FROM unnest(current_schemas(false)) s) || 'pg_temp'::text, ', ')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = coalesce(to_regclass($1), to_regclass(quote_ident($1))) AND relkind IN ('r', 'p')
{{end}}

{{define "GuardedColumn"}}
SELECT quote_ident(attname) FROM pg_attribute
WHERE attrelid = $1::text::regclass AND attname IN ($2, $3) AND attnum > 0 ORDER BY attname = $2 DESC LIMIT 1
{{end}}

{{/* The tables $1, and those of the functions $2 that could read one, each with
     whether it has the triggers $3. For a function, any table's guard counts. */}}
{{define "Sources"}}
WITH guarded AS (
    SELECT tgrelid FROM pg_trigger WHERE tgname = ANY ($3::text[]) AND tgenabled IN ('O', 'A')
    GROUP BY tgrelid HAVING count(*) = cardinality($3::text[])
)
SELECT format('%I.%I', nspname, relname), false, bool_and(scanned IN (TABLE guarded))
FROM unnest($1::text[]::regclass[]) scanned
JOIN pg_class c ON c.oid = coalesce(pg_partition_root(scanned), scanned)
JOIN pg_namespace n ON n.oid = relnamespace
GROUP BY 1
UNION
SELECT quote_ident(proname), true, EXISTS (TABLE guarded) FROM pg_proc
WHERE proname = ANY ($2::text[]) AND provolatile <> 'i' AND pronamespace <> 'pg_catalog'::regnamespace
ORDER BY 1
{{end}}
