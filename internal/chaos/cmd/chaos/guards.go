package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/lapse/lapse/internal/chaos"
)

type guardsCmd struct {
	Names []string `arg:"" optional:"" help:"The guards to remove. Default: all."`
	Keep  bool     `help:"The control: make the same runs with the guards in place, and expect the audit to pass."`
}

// A run spends most of its time waiting.
const guardsAtOnce = 4

func (c guardsCmd) Run(ctx context.Context, p program) error {
	guards, err := pick(chaos.Guards(), func(g chaos.Guard) string { return g.Name }, c.Names)
	if err != nil {
		return err
	}
	var runs errgroup.Group
	runs.SetLimit(guardsAtOnce)
	errs := make([]error, len(guards))
	for i, guard := range guards {
		runs.Go(func() error {
			if c.Keep {
				errs[i] = keep(ctx, guard, p)
			} else {
				errs[i] = remove(ctx, guard)
			}
			return nil
		})
	}
	return errors.Join(runs.Wait(), errors.Join(errs...))
}

func remove(ctx context.Context, guard chaos.Guard) error {
	report, err := guard.Without(ctx)
	if err != nil {
		return fmt.Errorf("without %s: %w", guard.Name, err)
	}
	fmt.Printf("without %s:\n%s\n", guard.Name, report)
	if !report.Breaks(guard.Promise) {
		return fmt.Errorf("without %s, the audit found no fault with promise %d", guard.Name, guard.Promise)
	}
	return nil
}

func keep(ctx context.Context, guard chaos.Guard, p program) error {
	report, err := guard.Try(ctx, string(p))
	if err != nil {
		return fmt.Errorf("with %s: %w", guard.Name, err)
	}
	fmt.Printf("with %s:\n%s\n", guard.Name, report)
	if len(report.Violations) > 0 {
		return fmt.Errorf("with %s in place, a promise was broken", guard.Name)
	}
	return nil
}
