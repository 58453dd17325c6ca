package main

import (
	"context"

	"github.com/lapse/lapse/internal/config"
	"github.com/lapse/lapse/internal/oncall"
	"github.com/lapse/lapse/orders"
)

type retryCmd struct {
	IDs []string `arg:"" name:"id" optional:"" sep:"none" help:"The orders."`
	All bool     `help:"End the back-off of all failing orders. Held orders stay held."`
	reporting
}

func (retryCmd) Help() string {
	return `An order is still cancelled only if it is unpaid and overdue. Naming one also overrides its hold, and orders.since.

Example:
    lapse retry 1001 1002`
}

func (c retryCmd) Validate() error { return namedOrAll(len(c.IDs), c.All) }

func (c retryCmd) Run(ctx context.Context, cfg config.Config) error {
	return c.report(ctx, cfg, func(desk *oncall.Desk) (oncall.Report, error) {
		done := counted("Queued %s for another look.", "order")
		if c.All {
			return done(desk.RetryAll(ctx))
		}
		ids := make([]orders.ID, len(c.IDs))
		for i, id := range c.IDs {
			ids[i] = orders.ID(id)
		}
		return done(desk.Retry(ctx, ids...))
	})
}
