// Command shop runs the reference shop with a steady crowd of customers, on the
// servers that LAPSE_POSTGRES_URL and LAPSE_REDIS_URL name.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/examples/shop"
	"github.com/lapse/lapse/locking"
	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/otel"
	"github.com/lapse/lapse/producer"
)

func main() {
	customers := flag.Int("customers", 100_000, "how many customers come; 0 only creates the tables")
	rate := flag.Int("rate", 5, "customers per second")
	flag.Parse()
	if err := run(*customers, max(*rate, 1)); err != nil {
		log.Fatal(err)
	}
}

func run(customers, rate int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	telemetry, err := otel.Setup(ctx, "shop")
	if err != nil {
		return err
	}
	defer telemetry.Close()
	db, err := pgxpool.New(ctx, os.Getenv("LAPSE_POSTGRES_URL"))
	if err != nil {
		return err
	}
	defer db.Close()
	opts, err := locking.ParseURL(os.Getenv("LAPSE_REDIS_URL"))
	if err != nil {
		return err
	}
	rdb := redis.NewUniversalClient(opts)
	defer rdb.Close()

	s := shop.Shop{DB: db, Events: producer.New(rdb, orders.DefaultNamespace)}
	if err := s.Install(ctx); err != nil {
		return err
	}
	crowd := shop.Customers{Shop: s, PerSecond: rate, TimeToPay: 10 * time.Second}
	if err := crowd.Visit(ctx, customers); ctx.Err() == nil {
		return err
	}
	return nil
}
