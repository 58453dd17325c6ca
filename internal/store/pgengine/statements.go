package pgengine

import (
	"cmp"
	"embed"
	"strings"
	"text/template"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/internal/store/sqltext"
	"github.com/lapse/lapse/orders"
)

//go:embed sql migrations
var files embed.FS

var templates = template.Must(template.New("").
	Funcs(template.FuncMap{"add": func(a, b int) int { return a + b }, "list": func(s ...string) []string { return s }}).
	ParseFS(files, "sql/*.sql", "migrations/*.sql"))

// scope is what the SQL templates see: the setup, and what the catalog says about it.
type scope struct {
	store.Setup
	IDType   string
	TableOID uint32
	// Plain is false for a view, and for a table with partitions or children.
	Plain bool
	View  bool
	// Unique is true if an index proves that an ID names at most one row.
	Unique bool
	// Loose is true if IDs that are spelt differently can be equal.
	Loose bool
	// Late is the condition that money has reached a cancelled order, if one is known.
	Late string
	// Counters are the mapping's releases, and ThenTypes the type of $1 in each `then`.
	Counters  []counter
	ThenTypes []string
	// CanCheckClient is false on the systems that refuse client_connection_check_interval.
	CanCheckClient bool
	// InBatch is true within a statement whose $1 lists the orders.
	InBatch bool
}

// Batch is the scope with InBatch set.
func (sc scope) Batch() scope {
	sc.InBatch = true
	return sc
}

func newScope(ns orders.Namespace) scope { return scope{Namespace: ns} }

// Schema is the namespace, quoted.
func (sc scope) Schema() string { return pgx.Identifier{string(sc.Namespace)}.Sanitize() }

// Reminds is true if the statements are to read the table of reminders.
func (sc scope) Reminds() bool { return sc.LongestLead > 0 && !sc.Unmigrated }

// LooksCancelled is a condition that holds for a cancelled order, and may hold for others.
func (sc scope) LooksCancelled() string {
	if sc.Ledger {
		return "o.status = 'cancelled'"
	}
	marks, _ := sqltext.Postgres.Marks(sc.Cancel, sc.Unpaid)
	return cmp.Or(marks, "true")
}

// render panics on a name or a field that does not exist: no input can cause either.
func render[T scope | counter](name string, data T) string {
	var sql strings.Builder
	if err := templates.ExecuteTemplate(&sql, name, data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(sql.String())
}

// statements holds the rendered text of each template whose name is capitalised.
type statements map[string]string

func (sc scope) statements() statements {
	all := statements{}
	for _, t := range templates.Templates() {
		if name := t.Name(); name != "" && name[0] >= 'A' && name[0] <= 'Z' && t.ParseName != "release.sql" {
			all[name] = render(name, sc)
		}
	}
	if sc.Unmigrated {
		standIns := strings.NewReplacer(sc.Schema()+".settings", "lapse_settings", sc.Schema()+".confirmations", "lapse_confirmations")
		for name, sql := range all {
			if replaced := standIns.Replace(sql); replaced != sql {
				all[name] = render("standIns", sc) + "\n" + replaced
			}
		}
	}
	return all
}
