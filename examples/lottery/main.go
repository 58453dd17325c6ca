// Lottery draws numbered tickets from several processes under one fixed lock
// name. A sync.Mutex could not do this: each process would have its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/lapse/lapse/examples/internal/connect"
)

const (
	lockName  = "example:lottery:lock" // the same in every process
	processes = 4
	draws     = 100 // per process
)

// draw takes the next ticket. Without the lock, two processes would read the same one.
func draw(ctx context.Context, env connect.Env, counter string) (ticket int, err error) {
	held, err := env.Locker.Lock(ctx, lockName)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, held.Unlock(ctx)) }()

	last, err := env.Redis.Get(held.Context(), counter).Int()
	if err != nil && !errors.Is(err, redis.Nil) {
		return 0, err
	}
	return last + 1, env.Redis.Set(held.Context(), counter, last+1, time.Hour).Err()
}

func play(ctx context.Context, env connect.Env, counter string) error {
	for range draws {
		ticket, err := draw(ctx, env, counter)
		if err != nil {
			return err
		}
		fmt.Println(ticket)
	}
	return nil
}

func run(ctx context.Context, env connect.Env) error {
	if counter := os.Getenv("LOTTERY_COUNTER"); counter != "" {
		return play(ctx, env, counter)
	}
	defer env.Redis.Del(context.WithoutCancel(ctx), env.Name)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var outputs [processes][]byte
	var players errgroup.Group
	for i := range outputs {
		players.Go(func() (err error) {
			player := exec.CommandContext(ctx, self)
			player.Env, player.Stderr = append(os.Environ(), "LOTTERY_COUNTER="+env.Name), os.Stderr
			outputs[i], err = player.Output()
			return err
		})
	}
	if err := players.Wait(); err != nil {
		return err
	}

	tickets := map[string]bool{}
	for _, output := range outputs {
		for ticket := range strings.FieldsSeq(string(output)) {
			tickets[ticket] = true
		}
	}
	fmt.Printf("%d processes drew %d times and got %d different tickets\n", processes, processes*draws, len(tickets))
	if len(tickets) != processes*draws {
		return errors.New("a ticket was drawn twice")
	}
	return nil
}

func main() { connect.Main(run) }
