package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Connect returns a pool that suits the store, without contacting the server.
// Any pool works, but this one can go through PgBouncer, and on it no plan
// outlives the table sizes that it was made for.
func Connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(url)
	// pgx's own message may quote the password, and so may a host or a database
	// that is really the password's tail.
	if err != nil || strings.Contains(cfg.ConnConfig.Host+cfg.ConnConfig.Database, "@") {
		return nil, errors.New("not a PostgreSQL URL such as postgres://user:password@host:5432/database?sslmode=require, " +
			"or a file that it names cannot be read; in a password, write @ as %40, % as %25, / as %2F, ? as %3F and # as %23")
	}
	cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	cfg.AfterConnect = allowPlans
	cfg.ConnConfig.OnNotice = noteUnconfirmed
	cfg.ConnConfig.ConnectTimeout = cmp.Or(cfg.ConnConfig.ConnectTimeout, 5*time.Second)
	cfg.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	cfg.PingTimeout = cmp.Or(cfg.PingTimeout, 2*time.Second)
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = 10
	}
	return pgxpool.NewWithConfig(ctx, cfg)
}

// Unavailable reports whether err says that the server cannot do any work just
// now, so that the same call may succeed later. A wrong password or mapping is
// not such an error, and neither is one that a single order causes.
func Unavailable(err error) bool {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch pgErr.Code[:2] {
		case "08", "53", "58": // connection, resources, system
			// A trigger or a function that calls another server, as by dblink, raises
			// these too. The session then lives on, and the error says where it arose.
			return pgErr.SeverityUnlocalized != "ERROR" || pgErr.Where == ""
		}
		// Shutting down or starting, a replica, or ended for idling.
		return strings.HasPrefix(pgErr.Code, "57P") || pgErr.Code == "25006" || pgErr.Code == "25P03"
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, ErrLocked) || pgconn.Timeout(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func hasCode(err error, codes ...string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, pgErr.Code)
}
