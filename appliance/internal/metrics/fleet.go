package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/ingle-sh/ingle/appliance/api"
)

// uploads describes this host's dealings with the bucket.
func (c collector) uploads(ctx context.Context, out sink) error {
	if c.Parcels == nil {
		return nil
	}
	stats := c.Parcels.Stats()
	const transfers = "Bytes that the host has sent to the bucket, and fetched from it."
	out.counter("ingle_bucket_transferred_bytes_total", transfers, stats.SentBytes, prometheus.Labels{"direction": "sent"})
	out.counter("ingle_bucket_transferred_bytes_total", transfers, stats.FetchedBytes, prometheus.Labels{"direction": "fetched"})
	out.counter("ingle_bucket_failures_total", "Requests to the bucket that failed, even when repeated.", stats.FailedRequests, nil)
	out.counter("ingle_bucket_damaged_objects_total", "Objects that were found corrupt or missing.", stats.DamagedObjects, nil)
	out.gauge("ingle_bucket_cache_bytes", "The size of the cache of fetched chunks.", stats.CacheBytes, nil)
	if c.Fleet.Term() == 0 {
		return nil // the database does not answer
	}

	snapshots, sandboxes, err := c.Store.NotUploaded(ctx, c.Fleet.ID())
	if err != nil {
		return err
	}
	const backlog = "The host's snapshots, and paused or stopped sandboxes, that the bucket does not have."
	out.gauge("ingle_upload_backlog", backlog, int64(len(snapshots)), prometheus.Labels{"kind": "snapshot"})
	out.gauge("ingle_upload_backlog", backlog, int64(len(sandboxes)), prometheus.Labels{"kind": "sandbox"})
	var age time.Duration
	for _, s := range snapshots {
		age = max(age, time.Since(s.CreatedAt))
	}
	for _, s := range sandboxes {
		age = max(age, time.Since(s.UpdatedAt))
	}
	out.gauge("ingle_upload_backlog_age_seconds", "How long the oldest of the backlog has waited.", int64(age.Seconds()), nil)
	return nil
}

// hosts counts a fleet's hosts.
func (c collector) hosts(ctx context.Context, out sink) error {
	if !c.Fleet.Shared() {
		return nil
	}
	hosts, err := c.Store.AllHosts(ctx)
	if err != nil {
		return err
	}
	counts := map[api.HostState]int64{api.HostReady: 0, api.HostDraining: 0, api.HostDrained: 0, api.HostLost: 0}
	for _, h := range hosts {
		switch {
		case !h.Live:
			counts[api.HostLost]++
		case h.Draining && h.Drained:
			counts[api.HostDrained]++
		case h.Draining:
			counts[api.HostDraining]++
		default:
			counts[api.HostReady]++
		}
	}
	for state, count := range counts {
		out.gauge("ingle_hosts", "The fleet's hosts.", count, prometheus.Labels{"state": string(state)})
	}
	return nil
}
