package postgres_test

import (
	"context"
	"fmt"

	"github.com/lapse/lapse/internal/devstack"
	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ExampleStore_Cancel() {
	ctx := context.Background()
	server := orPanic(devstack.StartPostgres(ctx)) // a throwaway server; use your own
	defer server.Close()
	pool := orPanic(postgres.Connect(ctx, server.URL("postgres")))
	defer pool.Close()
	orPanic(pool.Exec(ctx, `
		CREATE TABLE orders (id integer PRIMARY KEY, status text, created_at timestamptz);
		INSERT INTO orders VALUES (1, 'pending', '2020-01-01Z'), (2, 'paid', '2020-01-01Z'), (3, 'pending', now())`))

	orPanic(postgres.Migrate(ctx, pool, orders.DefaultNamespace))
	store := orPanic(postgres.Open(ctx, pool, postgres.Config{Mapping: &postgres.Mapping{
		Table:    "orders",
		ID:       "id",
		Unpaid:   "o.status = 'pending'",
		Deadline: "o.created_at + interval '2 hours'",
		Cancel:   "status = 'cancelled'",
	}}))
	for _, verdict := range orPanic(store.Cancel(ctx, orders.Batch{IDs: []orders.ID{"1", "2", "3", "4"}})) {
		fmt.Println(verdict.ID, verdict.Standing)
	}
	// Output:
	// 1 cancelled
	// 2 settled
	// 3 later
	// 4 unknown
}
