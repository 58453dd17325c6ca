package mistakes

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/setup/devstack"
)

// block runs sql in a transaction that stays open until release is called, and returns its session's pid.
func (s *shop) block(sql string) (pid int, release func()) {
	tx, err := s.db.Begin(s.Context())
	require.NoError(s, err)
	release = func() { _ = tx.Rollback(context.Background()) }
	s.Cleanup(release)
	_, err = tx.Exec(s.Context(), sql)
	require.NoError(s, err)
	return int(tx.Conn().PgConn().PID()), release
}

func TestAnOrderThatALockKeepsLateShowsWithTheLocksHolder(t *testing.T) {
	for name, c := range map[string]struct{ sql, says string }{
		"its row":      {"SELECT FROM orders FOR UPDATE", "rows of orders"},
		"a stock row":  {"UPDATE stock SET available = available", "rows of stock"},
		"writes":       {"LOCK orders IN SHARE MODE", "all of orders"},
		"even reading": {"LOCK orders", "all of orders"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			p := s.lapse(table)
			worker := p.start()
			p.run("pause")
			s.place(1, 1, "-12 seconds", "-12 seconds")
			s.awaitSweep()
			pid, release := s.block(c.sql)
			p.run("resume")

			holder := fmt.Sprintf(`pid %d \(.*\) has locked %s`, pid, c.says)
			p.awaitStatus("has locked")
			assert.Regexp(t, `Order 1 is \d+ s late, because .*`+holder, p.run("status"))
			assert.Regexp(t, holder, p.run("explain", "1"))
			_, metrics := s.request("GET", worker.URL+"/metrics", "")
			assert.Regexp(t, `lapse_oldest_overdue_age_seconds{state="queued"} [1-9]\d`, metrics)

			release()
			s.awaitCancelled(1)
			p.awaitStatus("All is well")
		})
	}
}

func TestAnOldFailureHidesNoOtherLateOrder(t *testing.T) {
	s := newShop(t).with("ALTER TABLE orders ADD CHECK (id <> 1 OR status = 'pending')")
	s.place(1, 1, "-1 hour", "-1 hour")
	p := s.lapse(table)
	worker := p.start()
	p.awaitStatus("1 order cannot be cancelled")
	require.NoError(t, testenv.Client(t, s.lock).HSet(t.Context(), "lapse:lock:order:2", "checkout:7", 1).Err())
	s.place(2, 1, "-12 seconds", "-12 seconds")

	p.awaitStatus("late, because its lock is held by checkout:7")
	testenv.Until(t, "the metrics show it", func() bool {
		_, metrics := s.request("GET", worker.URL+"/metrics", "")
		return regexp.MustCompile(`lapse_oldest_overdue_age_seconds{state="queued"} [1-9]\d`).MatchString(metrics)
	})
}

func TestAnOrderThatOnlyAWorkerHasSeenLateShows(t *testing.T) {
	s := newShop(t)
	p := s.lapse(edit(table, "300ms", "1h"))
	p.start()
	require.NoError(t, testenv.Client(t, s.lock).HSet(t.Context(), "lapse:lock:order:1", "checkout:7", 1).Err())
	p.awaitStatus(" ago")
	s.place(1, 1, "-4 seconds", "-4 seconds")
	s.create("1", "0s")
	p.awaitStatus("late, because its lock is held by checkout:7")
}

func TestARenamedColumnIsOneErrorThatClearsItself(t *testing.T) {
	s := newShop(t)
	s.place(0, 3000, "-1 hour", "-1 hour")
	s.with("UPDATE orders SET status = 'paid'")
	p := s.lapse(table)
	p.start()
	s.awaitSweep()

	s.with("ALTER TABLE orders RENAME status TO state")
	s.place(5000, 5, "0s", "0s")
	s.create("5000", "0s")
	p.awaitStatus("the mapping is broken: orders.table.unpaid")
	require.Zero(t, s.number("SELECT count(*) FROM lapse.failures"))
	s.with("ALTER TABLE orders RENAME state TO status")
	s.awaitCancelled(5)
	p.awaitStatus("All is well")
}

func TestAnOrderWhoseTriggerCannotReachAnotherServerFailsAlone(t *testing.T) {
	s := newShop(t).with(`CREATE FUNCTION remote() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		RAISE USING ERRCODE = (ARRAY['08001', '53300', '58030'])[NEW.id], MESSAGE = 'remote trouble'; END $$;
		CREATE TRIGGER remote BEFORE UPDATE ON orders FOR EACH ROW WHEN (NEW.id <= 3) EXECUTE FUNCTION remote()`)
	s.place(1, 100, "0s", "0s")
	p := s.lapse(table)
	p.start()
	s.awaitCancelled(97)
	p.awaitStatus("3 orders cannot be cancelled")
}

func TestSessionsThatOnlyReadAreLeft(t *testing.T) {
	s := newShop(t)
	p := s.lapse(table)
	p.start()
	admin, err := s.db.Acquire(t.Context())
	require.NoError(t, err)
	defer admin.Release()
	run := func(sql string) {
		_, err := admin.Exec(t.Context(), strings.ReplaceAll(sql, "$db", admin.Conn().Config().Database))
		require.NoError(t, err)
	}
	run("ALTER DATABASE $db SET default_transaction_read_only = on")
	run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '$db' AND pid <> pg_backend_pid()")
	p.awaitStatus("is a replica, or is read-only")

	run("ALTER DATABASE $db RESET default_transaction_read_only")
	s = s.onDatabase(s.url)
	s.place(1, 1, "0s", "0s")
	s.awaitCancelled(1)
	p.awaitStatus("All is well")
}

// address passes each new connection on to the server that target then names.
func address(t *testing.T, target *atomic.Pointer[devstack.Redis]) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target.Load().Addr())
			if err != nil {
				_ = client.Close()
				continue
			}
			go pass(client, server)
			go pass(server, client)
		}
	}()
	return "redis://" + listener.Addr().String()
}

func TestADemotedRedisThatKeepsItsConnectionsIsLeft(t *testing.T) {
	s := newShop(t, "--repl-diskless-sync-delay", "0")
	next := s.onRedis(testenv.Redis(t, "--repl-diskless-sync-delay", "0", "--replicaof", "127.0.0.1", strconv.Itoa(s.redis.Port)))
	var master atomic.Pointer[devstack.Redis]
	master.Store(s.redis)
	p := s.lapse(table, "LAPSE_REDIS_URL="+address(t, &master), "LAPSE_REDIS_LOCK_URLS=")
	p.start()
	s.place(1, 1, "0s", "0s")
	next.awaitOutcomes("cancelled", "1")

	require.NoError(t, next.rdb.Do(t.Context(), "REPLICAOF", "NO", "ONE").Err())
	require.NoError(t, s.rdb.Do(t.Context(), "REPLICAOF", "127.0.0.1", next.redis.Port).Err())
	master.Store(next.redis)
	s.place(2, 1, "0s", "0s")
	next.awaitOutcomes("cancelled", "1", "2")
	p.awaitStatus("All is well")
}

func TestPaidOrdersDoNotWaitForTheRateCap(t *testing.T) {
	s := newShop(t)
	p := s.lapse(edit(table, often, often+"max_rate = 0.002\n"))
	p.start()
	s.place(0, 1, "0s", "0s")
	s.awaitCancelled(1)
	s.with("INSERT INTO orders (id, status) SELECT n, 'paid' FROM generate_series(1, 50) n")
	for id := range 50 {
		s.create(strconv.Itoa(id+1), "0s")
	}
	p.awaitStatus("0 waiting, 0 due, 0 in hand, 0 backing off\nEvents        0 to read")
}

func TestOneApprovalEndsTheHoldsOfManyBadEvents(t *testing.T) {
	s := newShop(t)
	p := s.lapse(ledger)
	p.start()
	for id := range 3000 {
		s.send("type", "order.shipped", "order_id", strconv.Itoa(id))
	}
	p.awaitStatus("held 3,000 orders")
	assert.Contains(t, p.run("approve"), "3,000 orders freed")
	assert.Contains(t, p.run("failures"), "0 stuck orders")
}

// under runs a worker through a shell command that ends in the program and its arguments.
func (p program) under(shell string, env ...string) (worker *devstack.Process, addr string) {
	port, err := devstack.FreePort()
	require.NoError(p, err)
	addr = fmt.Sprint("127.0.0.1:", port)
	plain := p.Command("worker")
	cmd := exec.Command("sh", append([]string{"-c", shell + ` "$0" "$@"`}, plain.Args...)...)
	cmd.Dir, cmd.Env = plain.Dir, append(append(plain.Env, env...), "LAPSE_HTTP_LISTEN="+addr)
	worker, err = devstack.Serve(p.Context(), cmd, p.Dir, (&devstack.Worker{URL: "http://" + addr}).Ready)
	require.NoError(p, err)
	p.Cleanup(worker.Kill)
	return worker, addr
}

func TestAWorkerRunsUnderNohupAnUnknownSamplerAndARenamedInfo(t *testing.T) {
	s := newShop(t, "--rename-command", "INFO", "")
	worker, _ := s.lapse(table).under("exec nohup", "OTEL_TRACES_SAMPLER=parentbased_jaeger_remote", "OTEL_TRACES_EXPORTER=otlp",
		"OTEL_EXPORTER_OTLP_ENDPOINT=http://"+s.lock.Addr())
	require.NoError(t, syscall.Kill(worker.PID(), syscall.SIGHUP))
	s.awaitSweep()
	s.place(1, 1, "0s", "0s")
	s.awaitCancelled(1)
}

func TestClientsThatHoldOnBlockNoProbe(t *testing.T) {
	s := newShop(t)
	_, addr := s.lapse(ledger).under("ulimit -n 600; exec")
	open := func(sent string) net.Conn {
		conn, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, sent)
		require.NoError(t, err)
		return conn
	}
	for range 650 {
		open("")
	}
	status, _ := s.request("GET", "http://"+addr+"/healthz", "")
	assert.Equal(t, http.StatusOK, status)

	testenv.Until(t, "a further large body is refused", func() bool {
		// These come anew each time: they time out, and the further one may have taken the place of one.
		for range 150 {
			open("POST /v1/orders/batch HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 1000000\r\n\r\n{")
		}
		answer := make([]byte, len("HTTP/1.1 503"))
		_, err := io.ReadFull(open("POST /v1/none HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n"), answer)
		return err == nil && string(answer) == "HTTP/1.1 503"
	})
	status, _ = s.request("POST", "http://"+addr+"/v1/orders", `{"order_id": 1}`)
	assert.Equal(t, http.StatusOK, status)
}
