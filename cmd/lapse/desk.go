package main

import (
	"context"
	"os"

	"github.com/lapse/lapse/internal/config"
	"github.com/lapse/lapse/internal/oncall"
)

// reporting is what the on-call commands have in common.
type reporting struct {
	JSON bool `help:"Print JSON instead of text."`
}

// report prints what ask returns, unless it fails.
func (r reporting) report(ctx context.Context, cfg config.Config, ask func(*oncall.Desk) (oncall.Report, error)) error {
	servers, err := connect(ctx, cfg)
	if err != nil {
		return err
	}
	defer servers.Close()
	desk, err := oncall.New(cfg, servers.pool, servers.redis, servers.lockNodes)
	if err != nil {
		return err
	}
	defer desk.Close()

	switch report, err := ask(desk); {
	case err != nil:
		return err
	case r.JSON:
		return oncall.WriteJSON(os.Stdout, report)
	default:
		return oncall.WriteText(os.Stdout, report)
	}
}
