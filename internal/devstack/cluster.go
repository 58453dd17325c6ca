package devstack

import (
	"context"
	"errors"
	"strconv"
)

const (
	clusterMasters = 3
	clusterSlots   = 16384
)

// Cluster is a Redis Cluster of three masters and no replicas.
type Cluster struct {
	Masters []*Redis
}

// StartCluster returns once every master serves its slots.
func StartCluster(ctx context.Context) (_ *Cluster, err error) {
	c := &Cluster{}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	for i := range clusterMasters {
		// The default bus port, 10,000 above the server's, may be taken or out of range.
		bus, err := FreePort()
		if err != nil {
			return nil, err
		}
		master, err := StartRedis(ctx, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(bus))
		if err != nil {
			return nil, err
		}
		c.Masters = append(c.Masters, master)
		first, next := i*clusterSlots/clusterMasters, (i+1)*clusterSlots/clusterMasters
		if err := master.awaitReply(ctx, "OK", "CLUSTER", "ADDSLOTSRANGE", first, next-1); err != nil {
			return nil, err
		}
		for _, earlier := range c.Masters[:i] {
			if err := earlier.awaitReply(ctx, "OK", "CLUSTER", "MEET", "127.0.0.1", master.Port, bus); err != nil {
				return nil, err
			}
		}
	}
	for _, master := range c.Masters {
		if err := master.awaitReply(ctx, "cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// URL names the cluster for locking.ParseURL.
func (c *Cluster) URL() string { return c.Masters[0].URL() + "?cluster=true" }

// Close stops every server and removes its files.
func (c *Cluster) Close() error { return closeAll(c.Masters...) }
