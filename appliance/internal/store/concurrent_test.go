package store

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
)

func TestUpdatesThatReadLoseNothingAndRunOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx, box := t.Context(), f.sandbox(DefaultTeam, "box", hire(t, f.a, "ann", api.RoleOperator))
		var calls atomic.Int64
		f.race(30, func(s *Store, i int) error {
			_, err := s.Sandboxes.Update(ctx, DefaultTeam, "box", func(r *Sandbox) error {
				if calls.Add(1); r.Metadata == nil {
					r.Metadata = map[string]string{}
				}
				r.Metadata[fmt.Sprint(i)] = "set"
				return s.Ping(ctx)
			})
			_, teamErr := s.UpdateTeam(ctx, "default", func(t *Team) error { t.Quota.Snapshots++; return s.Ping(ctx) })
			return errors.Join(err, teamErr)
		})
		team, err := f.a.Team(ctx, DefaultTeam)
		check(t, err)
		equal(t, "calls", calls.Load(), 30)
		equal(t, "the team's updates", team.Quota.Snapshots, 30)
		equal(t, "indexed metadata", f.number(`SELECT COUNT(*) FROM sandbox_metadata`), 30)

		f.exec(`UPDATE sandbox_metadata SET value = 'untouched'`)
		_, err = f.a.Sandboxes.Update(ctx, DefaultTeam, box.ID, func(r *Sandbox) error { r.Epoch++; return nil })
		check(t, err)
		equal(t, "metadata that an update left alone", f.number(`SELECT COUNT(*) FROM sandbox_metadata WHERE value = 'untouched'`), 30)
	})
}

func TestOneOfManyWins(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx, ann := t.Context(), hire(t, f.a, "ann", api.RoleOperator)
		var lost atomic.Int64
		f.race(8, func(s *Store, i int) error {
			err := s.CreateInstallation(ctx, Installation{ID: fmt.Sprint(i)})
			if errors.Is(err, ErrInstalled) {
				lost.Add(1)
				return nil
			}
			return err
		})
		equal(t, "installations that lost", lost.Load(), 7)
		equal(t, "whether the installation added no host", f.number(`SELECT COUNT(*) FROM hosts`) == 1, f.a.Shared())

		// The second time, the key is one that has expired.
		for round := range 2 {
			claim, answers := Claim{Key: "key", Digest: "digest"}, make([]string, 8)
			equal(t, "creates with one key", f.race(8, func(s *Store, i int) error {
				err := s.Policies.Insert(ctx, &Policy{Object: NewObject(DefaultTeam, fmt.Sprint(round, "-", i))}, claim)
				answers[i], _ = s.Claimed(ctx, DefaultTeam, claim) // a failure leaves it empty
				return err
			}, api.CodeUnavailable), 1)
			for _, id := range answers {
				equal(t, "the key's object", f.number(`SELECT COUNT(*) FROM egress_policies WHERE id = $1 AND name LIKE $2`, id, fmt.Sprint(round, "-%")), 1)
			}
			f.exec(`UPDATE idempotency_keys SET created_at = 1`)
		}
		equal(t, "creates with one name", f.race(8, func(s *Store, _ int) error {
			return s.Sandboxes.Insert(ctx, newSandbox(DefaultTeam, "box", ann), Claim{})
		}, api.CodeNameTaken), 1)

		box := f.sandbox(DefaultTeam, "previewed", ann)
		equal(t, "previews", f.race(api.MaxPreviews+8, func(s *Store, i int) error {
			_, err := s.PutPreview(ctx, ann.ID, Preview{SandboxID: box.ID, Port: 1 + i}, anyPreview)
			return err
		}, api.CodeConflict), api.MaxPreviews)
	})
}

func TestRunningQuotasHoldAcrossHosts(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	ctx, ann, team := t.Context(), hire(t, f.a, "ann", api.RoleOperator), f.team("small", api.Quota{RunningSandboxes: 3, VCPU: 4})
	change := func(s *Store, name string, state api.SandboxState, vcpu int) error {
		_, err := s.Sandboxes.Update(ctx, team, name, func(r *Sandbox) error { r.State, r.Size.VCPU = state, vcpu; return nil })
		return err
	}
	refused := func(err error, temporary bool) {
		t.Helper()
		if e, ok := errors.AsType[*api.Error](err); !ok || e.Code != api.CodeQuotaExceeded || e.Temporary != temporary {
			t.Errorf("got %#v, want a refusal whose Temporary is %t", err, temporary)
		}
	}
	for i := range 10 {
		f.sandbox(team, fmt.Sprint("box", i), ann)
	}
	equal(t, "wakes", f.race(10, func(s *Store, i int) error {
		return change(s, fmt.Sprint("box", i), api.SandboxResuming, 1)
	}, api.CodeQuotaExceeded), 3)
	running, err := f.a.ActiveSandboxes(ctx, testHost)
	check(t, err)
	equal(t, "enlargements", f.race(3, func(s *Store, i int) error {
		return change(s, running[i].ID, api.SandboxRestarting, 2)
	}, api.CodeQuotaExceeded), 1)

	created := newSandbox(team, "new", ann)
	created.State = api.SandboxCreating
	refused(f.b.Sandboxes.Insert(ctx, created, Claim{}), false)
	check(t, change(f.a, running[0].ID, api.SandboxPausing, 1))
	refused(f.b.Sandboxes.Insert(ctx, created, Claim{}), true)

	// Even over its quota a team's sandboxes settle, and one that is down is rolled back.
	_, err = f.a.UpdateTeam(ctx, team, func(t *Team) error { t.Quota.RunningSandboxes, t.Quota.VCPU = 1, 1; return nil })
	check(t, errors.Join(err, change(f.a, running[0].ID, api.SandboxRunning, 1), change(f.a, f.sandbox(team, "down", ann).ID, api.SandboxRollingBack, 8)))
}

func TestAWakeWaitsForOneThatMayTakeTheLastOfAQuota(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	ctx, ann, team := t.Context(), hire(t, f.a, "ann", api.RoleOperator), f.team("small", api.Quota{MemoryMiB: 150})
	first, second, result := f.sandbox(team, "first", ann), f.sandbox(team, "second", ann), make(chan error, 1)
	wake := func(r *Sandbox) error { r.State = api.SandboxResuming; return nil }
	check(t, f.a.write(ctx, func(tx *sql.Tx) error {
		_, err := f.a.Sandboxes.update(ctx, tx, team, first.ID, wake)
		go func() { _, err := f.b.Sandboxes.Update(ctx, team, second.ID, wake); result <- err }()
		return errors.Join(err, f.awaitWaiter())
	}))
	failsWith(t, <-result, "200 of its quota memory_mib")
}

func TestNothingOutlivesADeleteThatItRaces(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx, admin := t.Context(), hire(t, f.a, "admin", api.RoleOperator)
		for round := range 8 {
			name := fmt.Sprint("round", round)
			empty, team, leaver := f.team(name+"-empty", api.Quota{}), f.team(name, api.Quota{}), hire(t, f.a, name, api.RoleOperator)
			equal(t, "of a team's delete and a create in it", f.race(2, func(s *Store, i int) error {
				if i == 0 {
					return s.DeleteTeam(ctx, empty)
				}
				return s.Policies.Insert(ctx, &Policy{Object: NewObject(empty, "p")}, Claim{})
			}, api.CodeConflict, api.CodeNotFound), 1)

			kept, doomed := f.sandbox(team, "kept", leaver), f.sandbox(team, "doomed", leaver)
			preview, err := f.a.PutPreview(ctx, admin.ID, Preview{SandboxID: kept.ID, Port: 80}, anyPreview)
			check(t, errors.Join(err, f.a.InsertToken(ctx, leaver, doomed.ID, newToken())))
			calls := []func(*Store) error{
				func(s *Store) error { return s.InsertToken(ctx, leaver, kept.ID, newToken()) },
				func(s *Store) error { return s.InsertToken(ctx, admin, doomed.ID, newToken()) },
				func(s *Store) error { return s.InsertPreviewToken(ctx, leaver, preview.ID, newToken()) },
				func(s *Store) error { return s.InsertSession(ctx, leaver, newToken()) },
				func(s *Store) error { return s.Sandboxes.Delete(ctx, doomed.ID) },
				func(s *Store) error {
					return s.Grants.Insert(ctx, &Grant{Object: NewObject(team, "g"), Holder: Holder{PrincipalID: admin.ID}, ObjectID: doomed.ID, Sandbox: "doomed"}, Claim{})
				},
				func(s *Store) error {
					_, err := s.Sandboxes.Update(ctx, team, kept.ID, func(r *Sandbox) error { r.Name, r.OwnerID = "renamed", admin.ID; return nil })
					return err
				},
				func(s *Store) error {
					return s.AppendBatch(ctx, testHost, Batch{
						ID: name, Audit: []*AuditEntry{auditEntry(team, doomed.ID)}, Receipts: map[string]int64{doomed.ID: 1, kept.ID: 1},
						Network: map[EventLog][]api.NetworkEvent{SandboxLog(doomed.ID): {{}}, SandboxLog(kept.ID): {{}}}, NetworkKept: 5,
					})
				},
				func(s *Store) error {
					if round%2 == 0 {
						return s.DeletePrincipal(ctx, leaver.ID)
					}
					_, err := s.Principals.Update(ctx, DefaultTeam, leaver.ID, func(p *Principal) error { p.Disabled = true; return nil })
					return err
				},
			}
			f.race(len(calls), func(s *Store, i int) error { return calls[(i+round)%len(calls)](s) }, api.CodeUnauthorized, api.CodeNotFound, api.CodeInvalid)
			equal(t, "credentials that are left", f.number(`SELECT (SELECT COUNT(*) FROM sandbox_tokens) + (SELECT COUNT(*) FROM preview_tokens) +
				(SELECT COUNT(*) FROM sessions) + (SELECT COUNT(*) FROM grants)`), 0)
		}
		err := f.a.Grants.Insert(ctx, &Grant{Object: NewObject(DefaultTeam, "g"), Holder: Holder{PrincipalID: admin.ID}, ObjectID: "gone", Secret: "gone"}, Claim{})
		if e, ok := errors.AsType[*api.Error](err); !ok || e.Field != "secret" {
			t.Errorf("a grant of what has gone gave %v", err)
		}
	})
}

func TestADeletedPolicyIsKeptForAWriteThatWasBindingIt(t *testing.T) {
	t.Parallel()
	f := onPostgres(t)
	ctx, box := t.Context(), f.sandbox(DefaultTeam, "box", hire(t, f.a, "ann", api.RoleOperator))
	bound := &Policy{Object: NewObject(DefaultTeam, "bound"), EgressRules: api.EgressRules{Deny: []api.EgressRule{{Host: "example.com"}}}}
	other := &Policy{Object: NewObject(DefaultTeam, "other")}
	check(t, errors.Join(f.a.Policies.Insert(ctx, bound, Claim{}), f.a.Policies.Insert(ctx, other, Claim{})))
	deleted := make(chan error, 1)
	_, err := f.a.Sandboxes.Update(ctx, DefaultTeam, box.ID, func(r *Sandbox) error {
		r.Policies = []PolicyBinding{{ID: bound.ID}}
		go func() { deleted <- errors.Join(f.b.DeletePolicy(ctx, bound), f.b.DeletePolicy(ctx, other)) }()
		return f.awaitWaiter()
	})
	check(t, errors.Join(err, <-deleted))
	left, err := f.a.DeletedPolicy(ctx, bound.ID)
	check(t, err)
	equal(t, "deny rules", len(left.Deny), 1)
}

func TestLogsAreNumberedAndCountedExactly(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx, ann, team := t.Context(), hire(t, f.a, "ann", api.RoleOperator), f.team("other", api.Quota{})
		one, two := f.sandbox(DefaultTeam, "one", ann).ID, f.sandbox(team, "two", ann).ID
		limits := AuditLimits{Pool: "pool", Bytes: 20000, FairBytes: 5000}
		f.race(20, func(s *Store, _ int) error {
			err := errors.Join(
				s.AppendNetworkEvents(ctx, map[EventLog][]api.NetworkEvent{SandboxLog(one): {{}, {}, {}}, SandboxLog(two): {{}}}, 50),
				s.AppendAudit(ctx, []*AuditEntry{auditEntry(team, two), auditEntry(DefaultTeam, one), auditEntry(team, "")}, map[string]int64{one: 1, two: 1}))
			for more := true; more && err == nil; {
				more, err = s.PruneAudit(ctx, limits)
			}
			return err
		})
		events, err := f.a.NetworkEvents(ctx, SandboxLog(one), math.MaxInt64, 100)
		last, lastErr := f.a.LastAuditID(ctx, team)
		counted, countErr := f.a.AuditBytes(ctx)
		check(t, errors.Join(err, lastErr, countErr))
		equal(t, "the count, last and first of the network log", fmt.Sprint(len(events), events[0].ID, events[len(events)-1].ID), "50 60 11")
		equal(t, "the trail's last ID", last, 40)
		equal(t, "the pool", int(counted), f.number(`SELECT SUM(bytes) FROM audit_events`))
		equal(t, "the shares", int(counted), f.number(`SELECT SUM(bytes) FROM audit_shares`))
		if counted > limits.Bytes || counted < limits.Bytes-1000 {
			t.Errorf("pruning to %d bytes left %d", limits.Bytes, counted)
		}
	})
}

func TestARotationLeavesNoValueBehind(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx, first := t.Context(), keyring.Generate()
		both := first.WithNewKey()
		old, ring := keyring.New(first), keyring.New(both)
		caKey, err := old.Seal([]byte("ca"), CAKeyContext)
		check(t, errors.Join(err, f.a.CreateInstallation(ctx, Installation{ID: "i", SealedCAKey: caKey})))
		f.a.UseKeyring(ring)
		f.b.UseKeyring(ring)
		f.race(21, func(s *Store, i int) (err error) {
			if i == 10 {
				_, err = s.Rewrap(ctx, ring, both.Current())
				return errors.Join(err, s.Scrub(ctx))
			}
			r := &Secret{Object: NewObject(DefaultTeam, fmt.Sprint("s", i))}
			r.Sealed, err = old.Seal([]byte("value"), "secret/"+r.ID)
			if err = errors.Join(err, s.Secrets.Insert(ctx, r, Claim{})); err == nil && i%2 == 0 {
				_, err = s.Secrets.Update(ctx, DefaultTeam, r.ID, func(r *Secret) error { r.Revision = 7; return nil })
			}
			return err
		})
		counts, err := f.a.CountSealed(ctx)
		check(t, err)
		equal(t, "values by key", fmt.Sprint(counts), fmt.Sprint(map[string]int{both.Current(): 21}))
		equal(t, "updates", f.number(`SELECT COUNT(*) FROM secrets WHERE body LIKE '%"revision":7%'`), 10)
	})
}

func TestUsageIsOfOneInstant(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx, box := t.Context(), newSandbox(DefaultTeam, "box", hire(t, f.a, "ann", api.RoleOperator))
		box.State, box.MeteredAt = api.SandboxRunning, Now()
		check(t, f.a.Sandboxes.Insert(ctx, box, Claim{}))
		f.race(4, func(s *Store, i int) error {
			for range 25 {
				if i%2 == 0 {
					if _, err := s.Sandboxes.Update(ctx, DefaultTeam, box.ID, func(r *Sandbox) error { r.Usage.RunSeconds++; return nil }); err != nil {
						return err
					}
				} else if sums, active, err := s.Usage(ctx, "", "2000-01-01", "2999-01-01"); err != nil {
					return err
				} else if booked := append(sums, UsageEntry{})[0].RunSeconds; math.Round(booked) != active[0].Usage.RunSeconds {
					return fmt.Errorf("%g seconds are booked, and the record has %g", booked, active[0].Usage.RunSeconds)
				}
			}
			return nil
		})
	})
}
