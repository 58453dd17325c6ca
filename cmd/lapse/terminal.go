package main

import (
	"context"
	"io"
	"os"

	"golang.org/x/term"
)

// terminal returns what is typed until ctx ends, or nil if standard input is no terminal.
func terminal(ctx context.Context) io.Reader {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	// A read of the terminal cannot be cancelled, but one of a pipe can.
	keys, typed := io.Pipe()
	go func() {
		_, err := io.Copy(typed, os.Stdin)
		typed.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() { typed.CloseWithError(ctx.Err()) })
	return keys
}
