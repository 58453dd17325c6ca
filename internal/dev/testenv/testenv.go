// Package testenv gives tests real servers. A test whose server is not
// installed fails.
package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/lapse/lapse/internal/setup/devstack"
)

// Patience bounds a wait for something that must happen. It is long because it
// only ever delays a failure.
const Patience = time.Minute

// The tests of one package share a PostgreSQL server, and get a database each.
var shared struct {
	start     sync.Once
	server    *devstack.Postgres
	err       error
	databases atomic.Int64
}

// Main is the body of a package's TestMain. It runs the tests, stops the shared
// server, and fails the run if a goroutine leaked.
func Main(m *testing.M, leaks ...goleak.Option) {
	logging.Disable()
	code := m.Run()
	if shared.server != nil {
		_ = shared.server.Close()
	}
	if sharedMySQL.server != nil {
		_ = sharedMySQL.server.Close()
	}
	_ = os.RemoveAll(program.dir)
	if err := goleak.Find(leaks...); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Database creates an empty database and returns its URL.
func Database(t testing.TB) string {
	t.Helper()
	shared.start.Do(func() { shared.err = startShared(context.Background()) })
	require.NoError(t, shared.err)

	conn, err := pgx.Connect(t.Context(), shared.server.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	name := fmt.Sprintf("test_%d", shared.databases.Add(1))
	_, err = conn.Exec(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	return shared.server.URL(name)
}

// startShared has clients send their passwords as they are. Under the race detector SCRAM is so
// slow that, on a busy machine, the logins of parallel tests time out. Other servers still use it.
func startShared(ctx context.Context) (err error) {
	if shared.server, err = devstack.StartPostgres(ctx, "fsync=off", "max_connections=300"); err != nil {
		return err
	}
	rules := filepath.Join(shared.server.Dir, "data", "pg_hba.conf")
	if err := os.WriteFile(rules, []byte("host all all 127.0.0.1/32 password\n"), 0o600); err != nil {
		return err
	}
	return syscall.Kill(shared.server.PID(), syscall.SIGHUP)
}

// Redis starts a server that only this test uses.
func Redis(t testing.TB, args ...string) *devstack.Redis {
	t.Helper()
	server, err := devstack.StartRedis(t.Context(), args...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}

// Client connects to a server with go-redis's default options.
func Client(t testing.TB, server *devstack.Redis) *redis.Client {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Until waits for a condition, and fails the test if it never holds. It asks a costly one,
// such as a whole command, less often, or the waiting would take the CPU from what it waits for.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(Patience); ; {
		asked := time.Now()
		if holds() {
			return
		} else if asked.After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(min(10*time.Millisecond+5*time.Since(asked), 400*time.Millisecond))
	}
}
