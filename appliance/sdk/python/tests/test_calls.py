import io
import os
import pickle
import traceback
from datetime import datetime, timedelta, timezone
from types import MappingProxyType

import faults
import pytest
from blocking import connect
from faults import COMMAND, EXIT, FILE, KEY, START, TIME, TIMES, chunks, drop, gateway, lines, ok, refuse, sandbox

import ingle
from ingle import _retry

SNAPSHOT = {"id": "sn1", "name": "snap", "sandbox_id": "sb1", **TIMES}
PREVIEW = {"id": "p1", "sandbox_id": "sb1", "port": 80, "url": "http://p", **TIMES}
NO_ROOM_YET = refuse(429, "no_capacity", temporary=True)
ONCE = {
    "run": (lambda box, job: box.run("true"), lines(START, EXIT)),
    "restart": (lambda box, job: box.restart(), sandbox()),
    "rollback": (lambda box, job: box.rollback("snap"), sandbox()),
    "signal": (lambda box, job: job.signal(), ok()),
    "append": (lambda box, job: job.write("more"), ok()),
    "write": (lambda box, job: box.files.write("f", "text"), ok(FILE)),
    "remove": (lambda box, job: box.files.remove("f"), ok()),
    "forget": (lambda box, job: job.delete(), ok()),
}


@pytest.mark.parametrize("name", ONCE)
def test_unsafe_calls_are_repeated_only_if_nothing_was_done(server, box, job, name):
    call, success = ONCE[name]
    for fault in (drop, gateway(429), gateway(502), gateway(503), gateway(504)):
        server.will(fault, success)
        with pytest.raises(ingle.TransportError):
            call(box, job)
        assert len(server.requests) == 1
    server.will(refuse(503, "unavailable"), NO_ROOM_YET, success)
    call(box, job)
    assert [request.body for request in server.requests] == [server.requests[0].body] * 3


def test_a_delete_is_repeated_only_by_id(server, client, box):
    for call in (lambda: client.sandboxes.delete("box"), lambda: client.snapshots.delete("snap"), box.prepare):
        server.will(drop, sandbox())
        with pytest.raises(ingle.TransportError):
            call()
    server.will(drop, refuse(404, "not_found"))
    box.delete()
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("held", "asked", "put"),
    [
        (None, {}, {}),
        (None, {"access": "public"}, {"access": "public"}),
        ({"access": "public", "rewrite_host": True}, {}, None),
        ({"rewrite_host": True}, {"expires_in_seconds": 5}, None),
        ({}, {"access": "private", "rewrite_host": False}, None),
        ({"rewrite_host": True}, {"access": "public"}, {"access": "public", "rewrite_host": True}),
        (
            {"access": "public", "rewrite_host": True},
            {"rewrite_host": False},
            {"access": "public", "rewrite_host": False},
        ),
    ],
)
def test_a_preview_keeps_the_settings_that_are_left_out(server, box, held, asked, put):
    found = refuse(404, "not_found") if held is None else ok(PREVIEW | held)
    server.will(found, *([] if put is None else [ok(PREVIEW | put)]), ok({"id": "t1", "expires_at": TIME}))
    preview = box.preview(80, **asked)
    assert [request.json for request in server.requests if request.method == "PUT"] == ([] if put is None else [put])
    assert (preview.token is None) == (preview.info.access == "public")


def test_a_public_preview_does_not_pass_for_one_that_expires(server, box):
    server.will(ok(PREVIEW | {"access": "public"}))
    with pytest.raises(ingle.InvalidError, match="expires_in_seconds: a public preview"):
        box.preview(80, expires_in_seconds=60)


def test_safe_calls_are_repeated(server, box):
    server.will(drop, gateway(429), gateway(502), gateway(504), chunks([b'{"id":'], then=drop), sandbox("paused"))
    assert box.refresh().state == "paused"
    server.will(*[drop] * 10)
    with pytest.raises(ingle.TransportError):
        box.refresh()
    assert len(server.requests) == 6


def test_a_refused_connection_is_tried_again_even_for_an_exec(flavour, monkeypatch):
    with faults.Server() as server, connect(flavour, endpoint=server.endpoint, api_key=KEY) as client:
        server.start()
        server.will(lines(faults.described(), headers={"Ingle-Installation": "here", "Connection": "close"}))
        box = client.sandboxes.connect("box")
        server.shutdown()
        server.server_close()
        with faults.Server(server.server_port) as restarted:
            restarted.will(lines(START, EXIT))
            monkeypatch.setattr(_retry.Retries, "_back_off", lambda _: restarted.start() or 0)
            assert box.run("true").exit_code == 0
            restarted.shutdown()


def test_creates_keep_their_key_and_spawns_their_id(server, box):
    server.will(drop, ok(SNAPSHOT), ok(SNAPSHOT), drop, sandbox(), sandbox())
    box.snapshot(), box.snapshot(), box.fork()
    keys = [request.headers["Idempotency-Key"] for request in server.requests[:5]]
    assert keys[0] == keys[1] and keys[3] == keys[4] and len(set(keys)) == 3 and all(keys)
    server.will(drop, ok(COMMAND))
    box.run_agent("--help")
    first, second = (request.json for request in server.requests)
    assert first == second == {"prompt": "--help", "id": first["id"]}


def test_waits_for_room_but_not_for_ever(server, box, monkeypatch):
    server.will(*[NO_ROOM_YET, refuse(429, "quota_exceeded", temporary=True)] * 6, sandbox())
    box.resume()
    monkeypatch.setattr(_retry, "WAIT_FOR_ROOM_SECONDS", 0)
    server.will(NO_ROOM_YET, sandbox())
    with pytest.raises(ingle.NoCapacityError) as caught:
        box.resume()
    assert caught.value.temporary


def test_an_upload_is_sent_again_only_if_it_can_be_whole(server, box):
    source = io.BytesIO(b"skipped sent")
    source.seek(8)
    server.will(NO_ROOM_YET, ok(FILE))
    box.files.upload(source, "a b&c", mode=0o755)
    assert [(r.body, r.query) for r in server.requests] == [(b"sent", {"path": "a b&c", "mode": "0755"})] * 2

    reader, writer = os.pipe()
    os.write(writer, b"piped")
    os.close(writer)
    server.will(NO_ROOM_YET, ok(FILE))
    with open(reader, "rb") as pipe, pytest.raises(ingle.NoCapacityError):
        box.files.upload(pipe, "f")
    assert [request.body for request in server.requests] == [b"piped"]


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (400, "invalid", ingle.InvalidError),
        (404, "file_not_found", ingle.GuestFileNotFoundError),
        (429, "no_capacity", ingle.NoCapacityError),
        (429, "quota_exceeded", ingle.QuotaExceededError),
        (502, "guest_failed", ingle.GuestFailedError),
        (418, "of_the_future", ingle.APIError),
    ],
)
def test_errors_are_typed_and_final(server, box, status, code, kind):
    server.will(refuse(status, code, field="vcpu"))
    with pytest.raises(ingle.APIError) as caught:
        box.refresh()
    error = pickle.loads(pickle.dumps(caught.value))
    assert (type(error), error.code, error.field, error.request_id) == (kind, code, "vcpu", "req-1")
    assert str(error) == "vcpu: the cause (request req-1)"


def test_only_what_is_safe_is_repeated_after_a_host_fails(server, box):
    server.will(refuse(502, "host_failed"), sandbox())
    box.refresh()
    assert len(server.requests) == 2
    server.will(refuse(502, "host_failed"), sandbox())
    with pytest.raises(ingle.HostFailedError):
        box.restart()
    assert len(server.requests) == 1


def test_another_server_does_not_pass_for_the_appliance(server, box):
    impostor = b'{"error": {"code": "not_found", "message": "no"}}'
    for answer in (gateway(200), gateway(404, impostor), gateway(307, Location=server.endpoint)):
        server.will(answer, ok())
        with pytest.raises(ingle.TransportError, match="not as an Ingle appliance"):
            box.delete()
    for answer in (chunks([b"<html>"]), ok({"id": "sb1"}), sandbox(created_at="then")):
        server.will(answer)
        with pytest.raises(ingle.TransportError, match="answer is not"):
            box.refresh()


def test_no_name_reaches_another_route(server, box):
    server.will()
    for name in ("", ".", ".."):
        with pytest.raises(ingle.InvalidError):
            box.detach_secret(name)
    server.will(sandbox())
    box.detach_secret("../..?#")
    assert [request.path for request in server.requests] == ["/v1/sandboxes/sb1/secrets/..%2F..%3F%23"]


def test_secrets_stay_out_of_errors_and_reprs(server, client, box):
    secret = "hunter" + "2"
    for answers in ([drop] * 6, [gateway(400, f"you sent {secret} and {KEY}".encode())]):
        server.will(*answers)
        with pytest.raises(ingle.TransportError) as caught:
            client.sandboxes.create(inline_secrets={"KEY": {"preset": "openai", "value": secret}})
        shown = "".join(traceback.format_exception(caught.value)) + repr(caught.value)
        assert secret not in shown and KEY not in shown

    token = {"id": "t1", "sandbox_id": "sb1", "token": secret, "url": f"http://p/?t={secret}", "expires_at": TIME}
    server.will(ok(token), ok(PREVIEW), ok(token), sandbox(env={"KEY": secret}))
    made, preview = box.create_token(), box.preview(80)
    assert made.token == preview.token.token == secret
    assert secret not in repr([made, preview, preview.token, box.refresh(), box])


def test_create_waits_until_it_is_ready(server, client):
    steps = [sandbox("creating"), sandbox("of_the_future"), sandbox(preparation={"state": "running"})]
    server.will(*steps, sandbox(preparation={"state": "ready", "new": 1}, new={"field": []}, env=None))
    box = client.sandboxes.create(name=None, env=MappingProxyType({}), egress_policies=())
    assert server.requests[0].json == {"env": {}, "egress_policies": []}
    assert box.info.preparation.state == "ready"
    assert box.info.created_at == datetime(2026, 1, 2, 3, 4, 5, 123456, timezone.utc)


def test_a_failure_is_raised_with_its_cause(server, client, box):
    server.will(sandbox("creating"), sandbox("failed", status_message="no image", preparation={"state": "running"}))
    with pytest.raises(ingle.SandboxFailedError, match="box failed: no image") as caught:
        client.sandboxes.create()
    assert pickle.loads(pickle.dumps(caught.value)).sandbox.id == "sb1"

    unprepared = sandbox(preparation={"state": "failed", "step": "setup_script", "message": "exit 3"})
    server.will(*[unprepared] * 3)
    box.update(metadata={"not": "about the failure"})
    with pytest.raises(ingle.SandboxFailedError, match="setup_script: exit 3"):
        box.update(setup_version=2)


def test_lists_follow_cursors(server, client):
    server.will(ok({"items": [faults.described()], "next_cursor": "c"}), ok({"items": [faults.described(name="b")]}))
    assert [box.name for box in client.sandboxes.list(metadata={"a b": "c&d"})] == ["box", "b"]
    assert server.requests[1].query == {"metadata.a b": "c&d", "limit": "1000", "cursor": "c"}
    with pytest.raises(ingle.InvalidError, match="owner"):
        client.sandboxes.list(metadata={"owner": None})


def test_a_guest_cannot_make_a_list_endless(server, box):
    server.will(*[ok({"items": [FILE], "next_cursor": "c"})] * 9)
    with pytest.raises(ingle.DownloadError, match="over 3 entries"):
        box.files.list(max_entries=3)
    server.will(*[ok({"items": [COMMAND] * 1000, "next_cursor": "c"})] * 11)
    with pytest.raises(ingle.DownloadError, match="over 10000 commands"):
        box.commands()


def entry(id):
    return {"id": id, "time": TIME, "kind": "call"}


def test_audit_list_stops_at_its_limit(server, box):
    server.will(*(ok({"items": [entry(id)], "next_cursor": "c"}) for id in (3, 2, 1)))
    since = datetime(2026, 1, 1, 2, tzinfo=timezone(timedelta(hours=2)))
    assert [event.id for event in box.audit(kind=["call", "file"], since=since, limit=2)] == [3, 2]
    filters = {"sandbox": "sb1", "kind": "call,file", "since": "2026-01-01T00:00:00+00:00"}
    assert server.requests[1].query == {**filters, "limit": "1", "cursor": "c"}


def test_audit_follow_reconnects_and_export_reports_a_cut(server, client):
    server.will(lines(entry(1), then=drop), chunks([b"\n"]), lines(entry(2)), refuse(401, "unauthorized"))
    events = client.audit.follow()
    assert [next(events).id, next(events).id] == [1, 2]
    with pytest.raises(ingle.UnauthorizedError):
        next(events)
    assert [request.query["after"] for request in server.requests] == ["0", "1", "1", "2"]

    for cut in (lines(entry(1), then=drop), chunks([b'{"id": 1'])):
        server.will(cut)
        with pytest.raises(ingle.TransportError):
            list(client.audit.export())
