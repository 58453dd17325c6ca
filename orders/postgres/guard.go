package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Guard describes a trigger for a table of payments. It makes each write to
// that table lock the order's row, and refuses the one that would make a
// cancelled order paid. Every field is SQL, with the order's row as o.
type Guard struct {
	Table string
	// Column holds the order's ID.
	Column string
	// Match stands in for Column where a payment names its order some other
	// way. It is a condition on o and the payment's row, p.
	Match string
	// Cancelled is true of a cancelled order. The default is what the mapping's
	// Cancel sets, in the columns that its Unpaid tests.
	Cancelled string
	// Paid is true once Table holds the order's money, whatever the order's
	// status. The default comes from the part of the mapping that reads Table.
	Paid string
}

// guardScript is what the guard's template sees.
type guardScript struct {
	Guard
	Orders, ID, SearchPath string
	// The names of what it creates, quoted.
	Lock, Refuse, Function, WasUnpaid string
}

// guardNames keeps the triggers of two namespaces apart, within 63 bytes.
func (sc scope) guardNames() (refuse, lock string) {
	prefix := string(sc.Namespace)
	if len(prefix) > 20 {
		prefix = fmt.Sprintf("lapse_%.4x", sha256.Sum256([]byte(prefix)))
	}
	return prefix + "_guard", prefix + "_guard_lock"
}

// GuardSQL returns a script that installs or replaces a guard. PostgreSQL has
// planned each of its conditions.
func (p *Preview) GuardSQL(ctx context.Context, g Guard) (string, error) {
	s := p.store
	if s.isLedger() {
		return "", errors.New("a guard is for table mode, and the config has no [orders.table]")
	}
	script := guardScript{Guard: g, Orders: s.Table, ID: s.ID}
	if err := s.probe(ctx, func(p prober) error { return s.completeGuard(ctx, p, &script) }); err != nil {
		if wrong, ok := errors.AsType[*MappingError](err); ok {
			err = fmt.Errorf("%s: %w", wrong.Key, wrong.Err)
		}
		return "", err
	}
	var sql strings.Builder
	err := templates.ExecuteTemplate(&sql, "guard", script)
	return sql.String(), err
}

func (s *Store) completeGuard(ctx context.Context, p prober, g *guardScript) error {
	var schema, name string
	err := p.tx.QueryRow(ctx, s.sql["GuardedTable"], g.Table).Scan(&g.Table, &schema, &name, &g.SearchPath)
	if errors.Is(err, pgx.ErrNoRows) || hasCode(err, "42602", "42601") { // not a name at all
		return refuse("--table", `there is no table %s; write it as in SQL, such as shop.payments or '"Payment"'`, g.Table)
	} else if err != nil {
		return err
	}
	trigger, lock := s.guardNames()
	g.Refuse, g.Lock = pgx.Identifier{trigger}.Sanitize(), pgx.Identifier{lock}.Sanitize()
	g.Function = pgx.Identifier{schema, trigger + "_" + name}.Sanitize()
	g.WasUnpaid = pgx.Identifier{schema, trigger + "_unpaid"}.Sanitize()

	matchFlag := "--match"
	if g.Match == "" {
		var column string
		if err := p.tx.QueryRow(ctx, s.sql["GuardedColumn"], g.Table, g.Column, folded(g.Column)).Scan(&column); errors.Is(err, pgx.ErrNoRows) {
			return refuse("--column", "%s has no column %q; name the one that holds the order's ID, or give --match", g.Table, g.Column)
		} else if err != nil {
			return err
		}
		matchFlag, g.Match = "--column", "o."+s.ID+" = p."+column
	}
	marks, columns := s.cancelMarks()
	if g.Cancelled = cmp.Or(g.Cancelled, marks); g.Cancelled == "" {
		return refuse("--cancelled", `missing, and the mapping does not show it; give a condition such as "o.status = 'cancelled'"`)
	}
	if g.Paid == "" {
		if g.Paid, err = s.paidIn(ctx, p, g.Table, columns); err != nil {
			return err
		}
	}

	for _, part := range []struct {
		flag, from string
		sql        *string
	}{{matchFlag, ", " + g.Table + " p", &g.Match}, {"--cancelled", "", &g.Cancelled}, {"--paid", "", &g.Paid}} {
		*part.sql = tokenize(*part.sql).String()
		if _, err := p.plan(ctx, part.flag, "SELECT FROM "+s.Table+" o"+part.from+" WHERE ("+*part.sql+")", 0); err != nil {
			return err
		}
	}
	return nil
}

var (
	sqlConstant = regexp.MustCompile(`(?i)^('([^']|'')*'|-?\d+|true|false)(\s*::.+)?$`)
	sqlClock    = regexp.MustCompile(`(?i)\b(now\(\)|\w+_timestamp\b|localtimestamp\b)`)
)

// cancelMarks turns the assignments by which Cancel closes an order into a
// condition, and names their columns. The condition is empty if it cannot be told.
func (sc scope) cancelMarks() (condition string, columns []string) {
	var marks []string
	for _, assignment := range tokenize(sc.Cancel).split(",") {
		sides := assignment.split("=")
		column := sides[0].String()
		if len(sides) != 2 || !tokenize(sc.Unpaid).has(folded(column)) {
			continue
		}
		columns = append(columns, folded(column))
		if value := sides[1].String(); sqlConstant.MatchString(value) {
			marks = append(marks, "o."+column+" = "+value)
		} else if sqlClock.MatchString(value) && !sides[1].has("case") {
			marks = append(marks, "o."+column+" IS NOT NULL")
		}
	}
	return strings.Join(marks, " AND "), columns
}

// paidIn derives a Guard's Paid. A condition that also reads what Cancel sets
// would not do: on a cancelled order, no payment would change its value.
func (s *Store) paidIn(ctx context.Context, p prober, table string, cancelColumns []string) (string, error) {
	for _, from := range []struct {
		format string
		parts  []phrase
	}{{"(%s) IS NOT TRUE", tokenize(s.Unpaid).conjuncts()}, {"%s", []phrase{tokenize(cmp.Or(s.Paid, "false"))}}} {
		var money []phrase
		for _, part := range from.parts {
			read, err := p.sources(ctx, s.scope, part.String())
			if err != nil {
				return "", err
			}
			if slices.ContainsFunc(read, func(r source) bool { return r.Function || r.Name == table }) {
				money = append(money, part)
			}
		}
		if len(money) > 0 && !slices.ContainsFunc(cancelColumns, slices.Concat(money...).readsOrder) {
			return fmt.Sprintf(from.format, allOf(money)), nil
		}
	}
	return "", refuse("--paid", `missing, and no part of the mapping reads %s apart from the order's status; `+
		`give a condition such as "EXISTS (SELECT FROM %[1]s p WHERE p.order_id = o.%s)"`, table, s.ID)
}

// source is something other than the order's row that a condition reads: a
// table, or a function into which the plan does not see.
type source struct {
	Name              string
	Function, Guarded bool
}

func (p prober) sources(ctx context.Context, sc scope, condition string) ([]source, error) {
	own, err := p.explain(ctx, "SELECT o FROM "+sc.Table+" o")
	if err != nil {
		return nil, err
	}
	plan, err := p.explain(ctx, "SELECT ("+condition+"\n) FROM "+sc.Table+" o")
	if err != nil {
		return nil, err
	}
	var expressions []string
	for _, step := range plan.steps() {
		expressions = append(append(expressions, step.Filter), step.Output...)
	}
	others := slices.DeleteFunc(plan.tables(), func(name string) bool { return slices.Contains(own.tables(), name) })
	trigger, lock := sc.guardNames()
	rows, _ := p.tx.Query(ctx, render("Sources", sc), others, tokenize(strings.Join(expressions, " ")).calls(), []string{trigger, lock})
	return pgx.CollectRows(rows, pgx.RowToStructByPos[source])
}

// unguarded names what Unpaid reads that a payment could change without
// locking the order's row. It is empty if there is nothing.
func (p prober) unguarded(ctx context.Context, sc scope) (string, error) {
	if sc.PaymentsLockOrder {
		return "", nil
	}
	read, err := p.sources(ctx, sc, sc.Unpaid)
	var names []string
	for _, r := range read {
		if r.Function && !r.Guarded {
			names = append(names, "whatever "+r.Name+"() reads")
		} else if !r.Guarded {
			names = append(names, r.Name)
		}
	}
	return strings.Join(names, " and "), err
}
