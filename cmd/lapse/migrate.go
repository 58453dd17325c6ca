package main

import (
	"context"
	"log/slog"

	"github.com/lapse/lapse/internal/config"
	"github.com/lapse/lapse/orders/postgres"
)

type migrateCmd struct{}

func (migrateCmd) Help() string {
	return `It touches none of the shop's tables, and is safe to repeat.

Example:
    lapse migrate`
}

func (migrateCmd) Run(ctx context.Context, cfg config.Config) error {
	pool, err := cfg.Pool(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	applied, err := postgres.Migrate(ctx, pool, cfg.Namespace)
	if err == nil {
		slog.Info("the schema is up to date", "schema", cfg.Namespace, "migrations_applied", applied)
	}
	return err
}
