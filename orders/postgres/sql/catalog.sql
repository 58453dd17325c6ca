{{/* Whether the columns $2 identify at most one row of the table with OID $1,
     and whether that is a plain table, on which an index could prove it. */}}
{{define "Unique"}}
SELECT EXISTS (
    SELECT FROM pg_index
    WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL
      AND (indkey::smallint[])[0:indnkeyatts - 1] <@ $2::smallint[]
), coalesce((SELECT relkind = 'r' AND NOT relhassubclass FROM pg_class WHERE oid = $1), false)
{{end}}
