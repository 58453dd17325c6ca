// Coupon takes a lock per coupon: each is claimed once, and different coupons do
// not wait for each other.
package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lapse/lapse/examples/internal/connect"
)

const (
	coupons   = 50
	claimants = 20 // per coupon
)

// claim reports whether the customer got the coupon.
func claim(ctx context.Context, env connect.Env, coupon string, customer int) (won bool, err error) {
	held, err := env.Locker.TryLock(ctx, env.Name+":lock:"+coupon, 30*time.Second)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, held.Unlock(ctx)) }()

	claimed, err := env.Redis.HExists(held.Context(), env.Name, coupon).Result()
	if err != nil || claimed {
		return false, err
	}
	return true, env.Redis.HSet(held.Context(), env.Name, coupon, customer).Err()
}

func run(ctx context.Context, env connect.Env) error {
	defer env.Redis.Del(context.WithoutCancel(ctx), env.Name)

	// One customer is stuck on a coupon throughout. Under one lock for all
	// coupons, nobody else would get through.
	stuck, err := env.Locker.Lock(ctx, env.Name+":lock:stuck")
	if err != nil {
		return err
	}

	var wins [coupons]atomic.Int64
	var crowd errgroup.Group
	for customer := range coupons * claimants {
		crowd.Go(func() error {
			coupon := customer % coupons
			won, err := claim(ctx, env, strconv.Itoa(coupon), customer)
			if won {
				wins[coupon].Add(1)
			}
			return err
		})
	}
	if err := errors.Join(crowd.Wait(), stuck.Unlock(ctx)); err != nil {
		return err
	}
	for coupon := range wins {
		if n := wins[coupon].Load(); n != 1 {
			return fmt.Errorf("coupon %d was claimed %d times", coupon, n)
		}
	}
	fmt.Printf("%d customers claimed %d coupons once each, while another coupon stayed locked\n", coupons*claimants, coupons)
	return nil
}

func main() { connect.Main(run) }
