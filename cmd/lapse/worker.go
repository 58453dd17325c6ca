package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/internal/admin"
	"github.com/lapse/lapse/internal/api"
	"github.com/lapse/lapse/internal/config"
	"github.com/lapse/lapse/internal/oncall"
	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/locking/cronlock"
	"github.com/lapse/lapse/orders/postgres"
	"github.com/lapse/lapse/otel"
)

type workerCmd struct{ dryRunFlags }

func (workerCmd) Help() string {
	return `Run as many as you like. On SIGTERM a worker finishes what it has in hand, releases its locks and exits 0.

Example:
    lapse worker --config /etc/lapse/lapse.toml
    lapse worker --dry-run --once`
}

func (c workerCmd) Run(ctx context.Context, cfg config.Config) error {
	if c.DryRun {
		return c.dryRun(ctx, cfg)
	}
	telemetry, err := otel.Setup(ctx, "lapse")
	if err != nil {
		return err
	}
	defer telemetry.Close()
	servers, err := connect(ctx, cfg)
	if err != nil {
		return err
	}
	defer servers.Close()

	settings := cfg.Worker()
	settings.Redis, settings.LockNodes = servers.redis, servers.lockNodes
	if cfg.Confirm.URL != "" {
		if settings.Confirm, err = consumer.NewWebhook(cfg.Confirm.URL, cfg.Confirm.Secret); err != nil {
			return err
		}
	}
	if cfg.Cutover.Lock != "" {
		rdb, err := cfg.CutoverRedis()
		if err != nil {
			return err
		}
		defer rdb.Close()
		settings.Cutover = cronlock.New(rdb, cfg.Cutover.Lock, slog.Default())
	}

	// The probes answer from here on, also while the database is away.
	server, err := admin.Listen(cfg.HTTP.Listen, cfg.HTTP.Token, telemetry.Metrics)
	if err != nil {
		return err
	}
	defer server.Close()
	desk, err := oncall.New(cfg, servers.pool, servers.redis, servers.lockNodes)
	if err != nil {
		return err
	}
	defer desk.Close()
	if err := desk.PublishGauges(); err != nil {
		return err
	}
	server.MountDashboard(desk)
	store, err := awaitStore(ctx, servers.pool, cfg, server)
	if err != nil || ctx.Err() != nil {
		return err
	}
	settings.Store = store
	worker, err := consumer.New(settings)
	if err != nil {
		return err
	}
	server.Mount(api.New(worker, store, slog.Default()), "/v1/", "/openapi.json")
	server.SetReady(worker.Ready)
	server.SetAccepting(worker.Accepting)
	return worker.Run(ctx)
}

// awaitStore retries for as long as the database is unavailable, or until ctx ends.
func awaitStore(ctx context.Context, pool *pgxpool.Pool, cfg config.Config, server *admin.Server) (*postgres.Store, error) {
	for failures := 0; ctx.Err() == nil; failures++ {
		store, err := postgres.Open(ctx, pool, cfg.Store())
		if !postgres.Unavailable(err) && ctx.Err() == nil {
			return store, err
		}
		server.SetReady(func() error { return fmt.Errorf("cannot reach PostgreSQL: %w", err) })
		if failures%15 == 0 {
			slog.Warn("cannot reach PostgreSQL; retrying", "error", err)
		}
		stream.Sleep(ctx, stream.Outage.After(failures))
	}
	return nil, nil
}
