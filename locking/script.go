package locking

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

//go:embed apply.lua
var applySource string

// op names an operation of apply.lua.
type op string

const (
	opAcquire op = "acquire"
	opRenew   op = "renew"
	opRelease op = "release"
	opInspect op = "inspect"
	opDraw    op = "draw"
	opRaise   op = "raise"
	opSurvey  op = "survey" // has no keys, and is answered without the script
)

// operation is what a round asks of every node.
type operation struct {
	op     op
	keys   []string
	owner  string
	number int64
}

// answer is one node's result of one operation.
type answer struct {
	node   *node
	err    error
	missed []int // indexes of the keys that the operation did not get
	number int64
	owner  string
	runIDs []string // of the servers that answered, if they said
}

// runTogether applies all operations in one script call.
func runTogether(ctx context.Context, client redis.UniversalClient, script *redis.Script, ops []operation) []answer {
	var keys []string
	args := make([]any, 0, 4*len(ops))
	for _, o := range ops {
		keys = append(keys, o.keys...)
		args = append(args, string(o.op), len(o.keys), o.owner, o.number)
	}
	return decode(script.Run(ctx, client, keys, args...), len(ops))
}

// runPerKey applies the operations as a pipeline of one script call per key,
// for a client whose keys live on different servers.
func runPerKey(ctx context.Context, client redis.UniversalClient, script *redis.Script, ops []operation) []answer {
	send := func(eval func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd) (cmds []*redis.Cmd, noScript bool) {
		pipe := client.Pipeline()
		for _, o := range ops {
			for i := range o.keys {
				cmds = append(cmds, eval(ctx, pipe, o.keys[i:i+1], string(o.op), 1, o.owner, o.number))
			}
		}
		_, _ = pipe.Exec(ctx) // each command carries its own error
		for _, cmd := range cmds {
			noScript = noScript || errors.Is(cmd.Err(), redis.ErrNoScript) || redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT")
		}
		return cmds, noScript
	}
	cmds, noScript := send(script.EvalSha)
	if noScript {
		// Everything runs again, to keep each key's order. A release that took
		// effect the first time keeps that answer.
		again, _ := send(script.Eval)
		for i, cmd := range cmds {
			if cmd.Err() != nil || cmd.Args()[4] != string(opRelease) {
				cmds[i] = again[i]
			}
		}
	}

	answers := make([]answer, len(ops))
	for i, o := range ops {
		for key, cmd := range cmds[:len(o.keys)] {
			answers[i].absorb(key, decode(cmd, 1)[0])
		}
		cmds = cmds[len(o.keys):]
	}
	return answers
}

// absorb adds the answer about one key to that of the whole operation.
func (a *answer) absorb(key int, part answer) {
	if part.err != nil {
		a.err = part.err
	}
	if len(part.missed) > 0 {
		a.missed = append(a.missed, key)
	}
	a.number += part.number
	a.owner = part.owner
	for _, id := range part.runIDs {
		if !slices.Contains(a.runIDs, id) {
			a.runIDs = append(a.runIDs, id)
		}
	}
}

// decode reads the script's result for n operations.
func decode(cmd *redis.Cmd, n int) []answer {
	results, err := cmd.Slice()
	if err == nil && len(results) != n+1 {
		err = fmt.Errorf("the lock script gave %d results for %d operations", len(results)-1, n)
	}
	if err != nil {
		return slices.Repeat([]answer{{err: err}}, n)
	}
	var runIDs []string
	if id, _ := results[0].(string); id != "" {
		runIDs = []string{id}
	}
	answers := make([]answer, n)
	for i, result := range results[1:] {
		a := &answers[i]
		fields, _ := result.([]any)
		if len(fields) < 2 {
			a.err = fmt.Errorf("%v", result)
			continue
		}
		a.runIDs = runIDs
		a.number, _ = fields[0].(int64)
		a.owner, _ = fields[1].(string)
		for _, field := range fields[2:] {
			index, _ := field.(int64)
			a.missed = append(a.missed, int(index))
		}
	}
	return answers
}
