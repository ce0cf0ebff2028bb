package compat

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	defaultLogRows = 50
	maxLogRows     = 200
)

var verdicts = map[string]string{api.VerdictAllowed: "allowed", api.VerdictDenied: "blocked", api.VerdictFailed: "failed"}

// logRow is an entry of a sandbox's network log, or of a secret's audit.
type logRow struct {
	ID          int64  `json:"id"`
	Time        stamp  `json:"ts"`
	Kind        string `json:"kind"`
	SandboxID   string `json:"sandbox_id,omitempty"`
	SandboxName string `json:"sandbox_name,omitempty"`
	Host        string `json:"host"`
	Address     string `json:"dst_ip,omitempty"`
	Port        int    `json:"dst_port,omitempty"`
	Verdict     string `json:"verdict"`
	MatchRule   string `json:"match_rule,omitempty"`
	BytesSent   int64  `json:"bytes_sent"`
	BytesRecv   int64  `json:"bytes_recv"`

	Method         string `json:"method,omitempty"`
	Path           string `json:"path,omitempty"`
	Status         int    `json:"status,omitempty"`
	UpstreamStatus int    `json:"upstream_status,omitempty"`
	LatencyMS      int64  `json:"latency_ms,omitempty"`
	SecretID       string `json:"secret_id,omitempty"`
	ErrorCode      string `json:"error_code,omitempty"`
}

func showEvent(e api.NetworkEvent) logRow {
	row := logRow{
		ID: e.ID, Time: stamp(e.Time), Kind: e.Kind, SandboxID: e.SandboxID, SandboxName: e.SandboxName,
		Host: e.Host, Address: e.Address, Port: e.Port, Verdict: verdicts[e.Verdict], BytesSent: e.BytesSent, BytesRecv: e.BytesReceived,
		Method: e.Method, Path: e.Path, Status: e.Status, LatencyMS: e.LatencyMS, ErrorCode: e.Cause,
		SecretID: cmp.Or(slices.Concat(e.SecretIDs, e.RefusedSecretIDs)...),
	}
	if address, err := netip.ParseAddrPort(e.Address); err == nil {
		row.Address = address.Addr().String()
	}
	if e.Verdict == api.VerdictAllowed {
		row.UpstreamStatus = e.Status
	}
	switch {
	case e.Cause == api.CauseRule:
		row.MatchRule = "implicit-deny"
	case e.Cause == api.CauseAddress:
		row.MatchRule = "internal-ip"
	case e.Rule != nil && e.Rule.CIDR != "":
		row.MatchRule = "cidr"
	case e.Rule != nil:
		row.MatchRule = "domain"
	}
	return row
}

type logReader func(ctx context.Context, ref string, q api.NetworkQuery) (*api.Page[api.NetworkEvent], error)

// scanLog returns the newest rows that keep accepts, up to the query's limit.
// The API filters by less than the vendor does, and its logs are short.
func (c *call) scanLog(read logReader, ref string, keep func(logRow) bool) (rows []logRow, more bool, err error) {
	limit, err := c.number("limit", 1, maxLogRows, defaultLogRows)
	if err != nil {
		return nil, false, err
	}
	rows = []logRow{}
	for q := (api.NetworkQuery{Limit: api.MaxPageSize}); ; {
		page, err := read(c.ctx, ref, q)
		if err != nil {
			return nil, false, err
		}
		for _, event := range page.Items {
			if row := showEvent(event); event.Kind != api.NetworkDNS && keep(row) {
				if len(rows) == limit {
					return rows, true, nil
				}
				rows = append(rows, row)
			}
		}
		if q.Cursor = page.NextCursor; q.Cursor == "" {
			return rows, false, nil
		}
	}
}

// moment returns a query parameter that is a time, or the zero time.
func (c *call) moment(name string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, c.query.Get(name))
	if err != nil && c.query.Has(name) {
		return at, api.Invalid(name, "%.40q is not usable; give a time such as 2026-01-31T09:00:00Z", c.query.Get(name))
	}
	return at, nil
}

func (c *call) networkLog() error {
	since, err := c.moment("since")
	if err != nil {
		return err
	}
	// before is a cursor, which is a row's ID, or else a time.
	var until time.Time
	beforeID, err := strconv.ParseInt(c.query.Get("before"), 10, 64)
	if err != nil {
		beforeID = math.MaxInt64
		if until, err = c.moment("before"); err != nil {
			return err
		}
	}
	verdict := c.query.Get("verdict")
	if !slices.Contains([]string{"", "allowed", "blocked", "failed"}, verdict) {
		return api.Invalid("verdict", "%.40q is not a verdict; use allowed, blocked or failed", verdict)
	}
	rows, more, err := c.scanLog(c.client.NetworkLog, c.ref, func(row logRow) bool {
		at := time.Time(row.Time)
		return row.ID < beforeID && !at.Before(since) && (until.IsZero() || at.Before(until)) && row.Verdict == cmp.Or(verdict, row.Verdict)
	})
	if err != nil {
		return err
	}
	page := object{"data": rows, "has_more": more, "next_cursor": nil}
	if more {
		page["next_cursor"] = strconv.FormatInt(rows[len(rows)-1].ID, 10)
	}
	return c.reply(http.StatusOK, page)
}

func (c *call) secretAudit() error {
	before, err := c.number("before", 0, math.MaxInt, math.MaxInt)
	if err != nil {
		return err
	}
	class := c.query.Get("status")
	if !slices.Contains([]string{"", "2xx", "3xx", "4xx", "5xx", "errors"}, class) {
		return api.Invalid("status", "%.40q is not a class of status; use 2xx, 3xx, 4xx, 5xx or errors", class)
	}
	rows, _, err := c.scanLog(c.client.SecretNetworkLog, secretName(c.ref), func(row logRow) bool {
		failed := row.Status >= http.StatusBadRequest || row.ErrorCode != ""
		return row.ID < int64(before) && (class == "" || class == strconv.Itoa(row.Status/100)+"xx" || class == "errors" && failed)
	})
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, rows)
}
