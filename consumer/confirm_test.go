package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

type decisions = map[orders.ID]orders.Decision

func TestTheHookDecides(t *testing.T) {
	for mode, mapping := range map[string]*postgres.Mapping{"table": tableMode(), "ledger": nil} {
		t.Run(mode, func(t *testing.T) {
			f := newFixture(t, mapping)
			var mu sync.Mutex
			asked := map[orders.ID]int{}
			f.start(consumer.Config{SweepEvery: 100 * time.Millisecond, Confirm: consumer.ConfirmFunc(func(ctx context.Context, questions []orders.Question) (decisions, error) {
				mu.Lock()
				defer mu.Unlock()
				for _, q := range questions {
					asked[q.OrderID]++
					assert.EqualValues(t, 1, f.rdb.Exists(ctx, "lapse:lock:order:"+string(q.OrderID)).Val(), "asked under the lock")
				}
				all := decisions{"1": orders.DecideCancel, "2": orders.DecidePaid, "3": orders.DecideWait, "4": "Cancel?", "5": orders.DecideCancel}
				if asked["3"] > 1 && asked["4"] > 1 {
					all["3"], all["4"] = orders.DecideCancel, orders.DecideCancel
				}
				return all, nil
			})})
			f.place(1, 4, 0)
			f.place(5, 5, time.Hour)
			f.awaitCancelled("1", "3", "4")

			mu.Lock()
			defer mu.Unlock()
			require.Equal(t, 1, asked["2"], "paid is remembered")
			require.Zero(t, asked["5"], "it is not overdue")
		})
	}
}

func TestAnOrderThatTheHookHangsOnHoldsUpNoOther(t *testing.T) {
	f := newFixture(t, tableMode())
	f.start(consumer.Config{ConfirmTimeout: 300 * time.Millisecond, Confirm: consumer.ConfirmFunc(func(ctx context.Context, questions []orders.Question) (decisions, error) {
		all := decisions{}
		for _, q := range questions {
			all[q.OrderID] = orders.DecideCancel
		}
		if all["13"] != "" {
			<-ctx.Done() // and the late answer must be dropped
		}
		return all, nil
	})})
	f.place(1, 100, 200*time.Millisecond)
	f.await("SELECT count(closed_at) FROM orders", 99)
	f.await("SELECT count(*) FROM lapse.failures", 1)
	require.Equal(t, 13, f.number("SELECT order_id::integer FROM lapse.failures WHERE hook AND reason LIKE '%no answer within%'"))
}

func TestAHookThatOutlivesTheLeaseKeepsItsLock(t *testing.T) {
	f := newFixture(t, tableMode())
	var calls atomic.Int64
	cfg := consumer.Config{ConfirmTimeout: time.Minute, Confirm: consumer.ConfirmFunc(func(ctx context.Context, _ []orders.Question) (decisions, error) {
		calls.Add(1)
		expiry := func() time.Duration { return f.rdb.PExpireTime(ctx, "lapse:lock:order:1").Val() }
		first := expiry()
		testenv.Until(t, "the first lease is long over", func() bool { return expiry() > first+5*time.Second })
		return decisions{"1": orders.DecideCancel}, nil
	})}
	f.start(cfg)
	f.start(cfg)
	f.place(1, 1, 0)
	f.awaitCancelled("1")
	require.EqualValues(t, 1, calls.Load())
}

func TestWhereTheShopCancelsALostAnswerLosesNoAnnouncement(t *testing.T) {
	mapping := tableMode()
	mapping.Cancel = ""
	f := newFixture(t, mapping)
	_, err := consumer.New(consumer.Config{Redis: f.rdb, Store: f.store})
	require.ErrorContains(t, err, "no confirm hook")

	var answering atomic.Bool
	f.start(consumer.Config{Confirm: consumer.ConfirmFunc(func(_ context.Context, questions []orders.Question) (decisions, error) {
		if slices.ContainsFunc(questions, func(q orders.Question) bool { return q.OrderID == "1" }) {
			f.run("UPDATE orders SET status = 'cancelled' WHERE id = 1")
		}
		if !answering.Load() {
			return nil, errors.New("connection reset")
		}
		return decisions{"1": orders.DecideCancel, "2": orders.DecideCancel, "3": orders.DecidePaid}, nil
	})})
	f.place(1, 3, 0)
	f.await("SELECT count(*) FROM lapse.failures WHERE order_id = '1'", 1)
	f.run("UPDATE orders SET status = 'paid' WHERE id = 3")
	require.NoError(t, f.rdb.FlushAll(t.Context()).Err())
	answering.Store(true)

	f.await("SELECT count(*) FROM lapse.failures WHERE order_id = '2' AND reason LIKE '%still unpaid%'", 1)
	f.awaitCancelled("1")
	f.run("UPDATE orders SET status = 'cancelled' WHERE id = 2")
	f.awaitCancelled("1", "2")
}

func TestWebhook(t *testing.T) {
	const secret = "whsec_c2VjcmV0IGZvciB0ZXN0cw=="
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, verifier.Verify(body, r.Header))
		assert.JSONEq(t, `{"orders":[{"order_id":"1","deadline":"2027-01-04T12:00:00Z"}]}`, string(body))
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		case "/huge":
			fmt.Fprint(w, strings.Repeat(" ", 2<<20), `{"orders":[]}`)
		case "/cut":
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprint(w, `{"orders":[{"order_id":1,"decision":"cancel"},{"order_id":"2","decision":"paid"},{"order_id":"2","decision":"cancel"}]}`)
		}
	}))
	defer server.Close()
	call := func(path string) (decisions, error) {
		hook, err := consumer.NewWebhook(server.URL+path+"?token=hunter2", secret)
		require.NoError(t, err)
		defer hook.Close()
		return hook.Confirm(t.Context(), []orders.Question{{OrderID: "1", Deadline: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)}})
	}

	got, err := call("/")
	require.NoError(t, err)
	require.Equal(t, decisions{"1": orders.DecideCancel, "2": ""}, got)
	for path, want := range map[string]string{"/moved": "307", "/huge": "at most 1048576 bytes", "/cut": "EOF"} {
		_, err := call(path)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
	_, err = consumer.NewWebhook(server.URL, "hunter2!")
	require.ErrorContains(t, err, "confirm.secret")
}
