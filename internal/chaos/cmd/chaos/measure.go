package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lapse/lapse/internal/chaos"
)

type measureCmd struct {
	Names   []string      `arg:"" optional:"" help:"Some of kill, freeze, flush, replace, replace-one, lock-dead, lock-hung, checkouts, hot-sku and backlog. Default: all."`
	Backlog uint32        `default:"5000000" help:"How many overdue orders backlog places."`
	Watch   time.Duration `default:"10m" help:"How long backlog watches them drain, at most."`
}

func (c measureCmd) Run(ctx context.Context, p program) error {
	measures, err := pick(chaos.Measures(int(c.Backlog), c.Watch), func(m chaos.Measure) string { return m.Name }, c.Names)
	if err != nil {
		return err
	}
	var missed error
	for _, measure := range measures {
		figures, err := measure.Take(ctx, p.path)
		if err != nil {
			return fmt.Errorf("%s: %w", measure.Name, err)
		}
		for _, figure := range figures {
			fmt.Printf("%-10s %s\n", measure.Name, figure)
			if figure.Missed() {
				missed = errors.New("a target was missed")
			}
		}
	}
	return missed
}
