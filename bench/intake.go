package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	"github.com/riverqueue/river"

	"github.com/lapse/lapse/producer"
)

// waiting makes n orders that come due in about an hour, in the order of their IDs.
func waiting(n int) []order {
	all, first := make([]order, n), time.Now().Add(time.Hour)
	for i := range all {
		all[i] = order{strconv.Itoa(10_000_000 + i), first.Add(time.Duration(i) * time.Millisecond)}
	}
	return all
}

func (r *rig) expectRows(got float64, all []order) {
	if int(got) != len(all) {
		check(fmt.Errorf("%.0f of %d orders arrived", got, len(all)))
	}
}

func publishSingly(r *rig) {
	p, all := producer.New(r.rdb, ns), waiting(100_000)
	r.record("orders/s", crowd(all, func(o order) error { return p.Publish(r.ctx, created([]order{o})...) }))
	r.expectRows(float64(r.rdb.XLen(r.ctx, ns.Events()).Val()), all)
}

func enqueueInAsynq(r *rig) {
	all, before := waiting(50_000), r.redisBytes()
	r.record("orders/s", crowd(all, r.asynqEnqueue()))
	r.record("bytes", (r.redisBytes()-before)/float64(len(all)))
}

func insertInRiver(r *rig) {
	client := r.newRiver()
	r.record("orders/s", crowd(waiting(20_000), func(o order) error {
		_, err := client.Insert(r.ctx, riverArgs{o.id}, &river.InsertOpts{ScheduledAt: o.at})
		return err
	}))
}

// inBatches times one goroutine that sends a thousand orders per call.
func (r *rig) inBatches(send func([]order)) {
	all, start := waiting(100_000), time.Now()
	for batch := range slices.Chunk(all, 1000) {
		send(batch)
	}
	r.record("orders/s", float64(len(all))/time.Since(start).Seconds())
}

func publishBatches(r *rig) { r.inBatches(r.publish) }

func insertBatchesInRiver(r *rig) {
	client := r.newRiver()
	r.inBatches(func(batch []order) { must(client.InsertManyFast(r.ctx, riverJobs(batch))) })
}

func (r *rig) redisBytes() float64 {
	return field(must(r.rdb.Info(r.ctx, "memory").Result()), "used_memory")
}

// intake times a worker that finds a backlog of events on waking, so that its
// start-up is not counted.
func intake(ledger bool) func(*rig) {
	return func(r *rig) {
		var d deployment
		if r.load(job{}); !ledger {
			d.config = job{}.mapping(0)
		}
		worker, all, before := r.deploy(d)[0], waiting(200_000), r.redisBytes()
		worker.Freeze()
		r.publish(all)
		start := time.Now()
		worker.Thaw()
		r.record("orders/s", float64(len(all))/r.awaitIntake().Sub(start).Seconds())
		r.expectRows(float64(must(r.fleet().Queue.Stats(r.ctx)).Waiting), all)
		check(r.rdb.XTrimMaxLen(r.ctx, ns.Events(), 0).Err())
		r.record("bytes", (r.redisBytes()-before)/float64(len(all)))
	}
}

// stockSubscribers only read and acknowledge; they parse and queue nothing.
func stockSubscribers(n int) func(*rig) {
	return func(r *rig) {
		all := waiting(30_000)
		r.publish(all)
		check(r.rdb.XGroupCreate(r.ctx, ns.Events(), "stock", "0").Err())
		ctx, stop := context.WithCancel(r.ctx)
		defer stop()
		var read atomic.Int64
		rdb, start := r.newRedis(), time.Now()
		for range n {
			sub := must(redisstream.NewSubscriber(redisstream.SubscriberConfig{Client: rdb, ConsumerGroup: "stock"}, nil))
			messages := must(sub.Subscribe(ctx, ns.Events()))
			go func() {
				for msg := range messages {
					msg.Ack()
					read.Add(1)
				}
			}()
		}
		end := r.await("all are read", 5*time.Millisecond, func() bool { return int(read.Load()) >= len(all) })
		r.record("orders/s", float64(len(all))/end.Sub(start).Seconds())
	}
}

func postSingly(r *rig) {
	url, all := r.deploy(deployment{})[0].URL+"/v1/orders", waiting(30_000)
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	defer client.CloseIdleConnections()
	r.record("orders/s", crowd(all, func(o order) error {
		body := fmt.Sprintf(`{"order_id":%q,"deadline":%q}`, o.id, o.at.Format(time.RFC3339))
		response, err := client.Post(url, "application/json", strings.NewReader(body))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}))
	r.expectRows(r.number("SELECT count(*) FROM lapse.ledger"), all)
}
