package mistakes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/run/oncall"
)

// twoSKUs gives the orders from 10,000 on a stock row of their own.
var twoSKUs = edit(table, "SELECT 1, 1 FROM", "SELECT CASE WHEN id < 10000 THEN 1 ELSE 2 END, 1 FROM")

func TestOrdersThatWaitForAStockRowLeaveTheQueueAndFollowItsRelease(t *testing.T) {
	s := newShop(t).with("INSERT INTO stock VALUES (2, 0)")
	p := s.lapse(twoSKUs)
	p.start()
	_, release := s.block("UPDATE stock SET available = 0 WHERE sku = 1")
	s.place(1, 2000, "0s", "0s")
	s.place(10000, 60, "0s", "1s")
	s.awaitCancelled(60)
	p.awaitStatus("2,000 blocked by a lock")
	p.awaitStatus("0 waiting, 0 due, 0 in hand")
	assert.Contains(t, p.run("failures"), "0 stuck orders")

	release()
	s.awaitCancelled(2060)
	assert.Equal(t, 2060, s.number("SELECT sum(available) FROM stock"))
	p.awaitStatus(" 0 blocked")
}

func TestOrdersThatACheckRejectsHoldUpNoOthersAndFollowItsRemoval(t *testing.T) {
	rejectAllButThree(t, 300)
}

// rejectAllButThree has a check reject all but three of n orders, and then drops the check.
func rejectAllButThree(t *testing.T, n int) {
	s := newShop(t).with(fmt.Sprintf("ALTER TABLE orders ADD CONSTRAINT frozen CHECK (status = 'pending' OR id %% %d = 0)", n/3))
	p := s.lapse(table)
	p.start()
	s.place(1, n, "0s", "0s")
	s.awaitCancelled(3)
	p.awaitStatus(oncall.Number(n-3) + " orders cannot be cancelled")
	p.awaitSays(`having failed with: ERROR: new row for relation "orders" violates check constraint "frozen"`, "explain", strconv.Itoa(n-1))
	s.awaitSweep()
	p.awaitStatus("0 waiting, 0 due, 0 in hand")

	s.with("ALTER TABLE orders DROP CONSTRAINT frozen")
	p.run("retry", "--all")
	s.awaitCancelled(n)
	p.awaitStatus("All is well")
}

func TestOrdersThatWereSetAsideAreTriedBeforeOthersAreTriedAgain(t *testing.T) {
	s := newShop(t).with(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.02); RAISE ''frozen''; END';
		CREATE TRIGGER frozen BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION refuse()`)
	p := s.lapse(table)
	p.start()
	s.place(1, 60, "0s", "0s")
	testenv.Until(t, "each order has had a try of its own", func() bool {
		return s.number("SELECT count(*) FROM lapse.failures WHERE reason NOT LIKE '%waits to be tried%'") == 60
	})
	assert.LessOrEqual(t, s.number("SELECT min(attempts) FROM lapse.failures"), 2, "waiting is no attempt")
}

func TestAHookThatIsDownIsOnlyProbed(t *testing.T) {
	s := newShop(t)
	var up atomic.Bool
	var refused atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call map[string][]map[string]string
		_ = json.NewDecoder(r.Body).Decode(&call)
		if !up.Load() {
			refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		for _, order := range call["orders"] {
			order["decision"] = "cancel"
		}
		_ = json.NewEncoder(w).Encode(call)
	}))
	t.Cleanup(server.Close)
	p := s.lapse(table + fmt.Sprintf("[confirm]\nurl = %q\nsecret = 'whsec_c2VjcmV0'\nbatch = 20\n", server.URL))
	p.start()
	s.place(1, 3000, "0s", "0s")
	testenv.Until(t, "orders are retried", func() bool { return s.number("SELECT count(*) FROM lapse.failures WHERE attempts > 1") > 20 })
	p.awaitStatus("The confirm hook is failing")
	assert.Less(t, s.number("SELECT count(*) FROM lapse.failures"), 1500, "the others have not been asked about")
	assert.Less(t, refused.Load(), int64(150))

	s.with("UPDATE lapse.failures SET attempts = 20, retry_at = now() + interval '3 minutes'")
	up.Store(true)
	s.awaitCancelled(3000)
}

func TestAnOrderThatTheHookSitsOnShowsAsLate(t *testing.T) {
	s := newShop(t)
	answer := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-answer }))
	t.Cleanup(server.Close)
	defer close(answer)
	p := s.lapse(edit(table, "300ms", "1h") + fmt.Sprintf("[confirm]\nurl = %q\nsecret = 'whsec_c2VjcmV0'\ntimeout = '5m'\n", server.URL))
	p.start()
	p.awaitStatus(" ago")
	s.place(1, 1, "-4 seconds", "-4 seconds")
	s.create("1", "0s")
	p.awaitStatus("late, because the confirm hook has not answered yet")
}

func TestAnErrorThatEveryOrderGetsShowsAsTheCause(t *testing.T) {
	s := newShop(t)
	p := s.lapse(edit(table, "300ms", "1h"))
	p.start()
	p.awaitStatus(" ago")
	s.with("ALTER TABLE lapse.history ADD CONSTRAINT never CHECK (false)")
	s.place(1, 1, "-4 seconds", "-4 seconds")
	s.create("1", "0s")
	p.awaitStatus(`late, because it fails with: ERROR: new row for relation "history"`)
}

func TestAnIDThatTheDatabasesEncodingLacksIsPoison(t *testing.T) {
	s := newShop(t)
	name := s.db.Config().ConnConfig.Database
	s.with("CREATE DATABASE latin_" + name + " TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
	s = s.onDatabase(strings.Replace(s.url, name, "latin_"+name, 1))
	p := s.lapse(ledger)
	worker := p.start()
	s.create("订单1", "0s")
	s.create("café", "0s")
	s.create("2", "1h")
	s.send("type", "订单.paid", "order_id", "2")
	s.awaitOutcomes("cancelled", "café")
	p.awaitSays("has a character that the database's encoding lacks", "poison")
	p.awaitState("2", "held")
	status, _ := s.request("POST", worker.URL+"/v1/orders", `{"order_id": "订单2"}`)
	require.Equal(t, http.StatusUnprocessableEntity, status)
}

func TestAWorkerFollowsWiderColumns(t *testing.T) {
	s := newShop(t).with("ALTER TABLE orders ALTER id TYPE integer, ADD quantity integer DEFAULT 1")
	p := s.lapse(edit(table, "SELECT 1, 1 FROM", "SELECT 1, quantity FROM"))
	p.start()
	s.place(1, 1, "0s", "0s")
	s.awaitCancelled(1)
	s.with("ALTER TABLE orders ALTER id TYPE bigint, ALTER quantity TYPE numeric(9, 3); ALTER TABLE stock ALTER available TYPE numeric(9, 3)")
	s.place(3000000000, 1, "0s", "0s")
	s.awaitOutcomes("cancelled", "1", "3000000000")
	assert.Equal(t, 2, s.number("SELECT available::integer FROM stock"))
	p.awaitState("3000000000", "cancelled")
	p.awaitStatus("All is well")
}
