package main

import (
	"context"
	"os"

	"github.com/lapse/lapse/internal/demo"
)

type demoCmd struct{}

func (demoCmd) Help() string {
	return `On throwaway servers, a shop takes a few thousand orders while three workers run and one is killed. Then its books are audited; the exit status is 1 if they are wrong.

Example:
    lapse demo`
}

func (demoCmd) Run(ctx context.Context) error {
	d, err := demo.Start(ctx, os.Stderr)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Run(ctx, os.Stdout)
}
