"""Runs every operation of the installed SDK, sync and async. python_test.go sets up what the variables name."""

import itertools
import os
import sys
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone

import httpx
import pytest
from blocking import connect

import ingle

TEMPLATE, IMAGE, UPSTREAM = os.environ["TEMPLATE"], os.environ["IMAGE"], os.environ["UPSTREAM"]
SECRET, SECRET_VALUE = os.environ["SECRET"], os.environ["SECRET_VALUE"]
BINARY = bytes(range(256)) * 1200


@pytest.fixture(scope="module", params=["sync", "async"])
def flavour(request):
    return request.param


@pytest.fixture(scope="module")
def client(flavour):
    assert ingle.__file__.startswith(sys.prefix), "the SDK under test is not the installed one"
    with connect(flavour) as client:
        yield client
        for leftover in client.sandboxes.list(name_prefix="python-"):
            leftover.delete()


@pytest.fixture(scope="module")
def box(client, flavour):
    return client.sandboxes.create(
        name=f"python-{flavour}",
        template=TEMPLATE,
        env={"WHO": "world"},
        metadata={"python": flavour},
        files={"/www/index.html": {"content": "served"}},
        setup_script="echo prepared >/prepared",
        start_cmd="httpd -f -p 127.0.0.1:8000 -h /www",
        ready_cmd="wget -qO- 127.0.0.1:8000",
    )


def eventually(find):
    deadline = time.monotonic() + 300
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def test_create_connect_list_update(client, box, flavour):
    assert (box.state, box.info.preparation.state) == ("running", "ready")
    assert client.sandboxes.connect(box.name).id == client.sandboxes.connect(box.id).id == box.id
    assert [found.id for found in client.sandboxes.list(metadata={"python": flavour}, state="running")] == [box.id]
    box.update(files={"/later": {"content": "placed"}}, pause_when_idle_seconds=3600)
    assert (box.run("cat /prepared /later").stdout, box.info.pause_when_idle_seconds) == ("prepared\nplaced", 3600)


def test_errors(client, box):
    with pytest.raises(ingle.InvalidError) as caught:
        client.sandboxes.create(template=TEMPLATE, memory_mib=1)
    assert caught.value.field == "memory_mib" and caught.value.request_id
    with pytest.raises(ingle.NameTakenError):
        client.sandboxes.create(name=box.name, template=TEMPLATE)
    with pytest.raises(ingle.NotFoundError):
        client.sandboxes.connect("python-nowhere")
    with pytest.raises(ingle.SandboxFailedError, match=r"(?s)setup_script.*the cause") as caught:
        box.update(setup_script="echo the cause; test -e /mended", setup_version=2)
    assert caught.value.sandbox.id == box.id
    box.files.write("/mended", "")
    box.prepare()
    assert box.info.preparation.state == "ready"


def test_run(box):
    result = box.run("echo $WHO $MORE; pwd >&2; exit 3", env={"MORE": "too"}, working_dir="/www")
    assert (result.exit_code, result.stdout, result.stderr) == (3, "world too\n", "/www\n")
    assert box.run(["echo", "$WHO; no shell"]).stdout == "$WHO; no shell\n"
    assert box.run(["cat"], stdin=BINARY).stdout_bytes == BINARY
    assert box.run(["true"], stdin=BINARY).exit_code == 0


def test_a_character_that_is_split_across_reads(box):
    with box.stream(r"printf '\342\202'; until [ -e /go ]; do sleep 0.05; done; printf '\254'") as stream:
        first = next(stream)
        box.files.write("/go", "")
        assert [(output.data, output.text) for output in (first, *stream)] == [(b"\xe2\x82", ""), (b"\xac", "€")]
    assert stream.exit.exit_code == 0


def test_a_command_that_prints_without_end(box):
    seen = []
    result = box.run("head -c 9000000 /dev/zero", on_stdout=lambda text: seen.append(len(text)))
    assert (sum(seen), len(result.stdout_bytes), result.truncated) == (9000000, 8 << 20, True)
    result = box.run(["yes"], timeout_seconds=1)
    assert (result.exit_code, result.timed_out) == (124, True)
    with box.stream(["yes"]) as stream:
        assert all(output.data for output in itertools.islice(stream, 3))
    eventually(lambda: box.run(["pidof", "yes"]).exit_code == 1)


def test_spawn(box):
    job = box.spawn(["cat"], id="echoes", open_stdin=True)
    job.write("one ")
    with job.output() as stream:
        first = next(stream)
    assert job.refresh().exit is None
    box.pause()
    again = box.command("echoes")
    again.write("two", close=True)
    assert first.text + "".join(output.text for output in again.output(first.offset)) == "one two"
    assert (job.wait().stdout, job.refresh(wait=1).exit.exit_code) == ("one two", 0)
    assert "echoes" in [command.id for command in box.commands()]
    job.delete()
    with pytest.raises(ingle.CommandNotFoundError):
        box.command("echoes")

    signalled, killed = box.spawn(["sleep", "600"]), box.spawn(["sleep", "600"])
    assert list(killed.output(follow=False)) == []
    signalled.signal()
    killed.kill()
    assert (signalled.wait().exit_code, killed.wait().exit_code) == (143, 137)

    terminal = box.spawn("read line; stty size", terminal={"columns": 80, "rows": 24})
    terminal.resize(100, 30)
    terminal.write("\n")
    assert terminal.wait().stdout.split() == ["30", "100"]


def test_run_agent(box):
    assert "".join(output.text for output in box.run_agent("say $HOME").output()) == "asked: say $HOME\n"


def test_files(box, tmp_path):
    files, odd = box.files, "größe 100% a+b&c?"
    assert files.write(f"/d/{odd}", "€", mode=0o600).mode == "0600"
    assert files.read_text(f"/d/{odd}") == "€"
    (tmp_path / "up").write_bytes(BINARY)
    (tmp_path / "up").chmod(0o755)
    files.upload(tmp_path / "up", "/d/sub/binary")
    files.download("/d/sub/binary", tmp_path / "new/down")
    assert files.read("/d/sub/binary") == (tmp_path / "new/down").read_bytes() == BINARY
    assert files.stat("/d/sub/binary").size == len(BINARY)
    files.mkdir("/d/empty")
    box.run("ln -s sub/binary /d/link")
    listed = [(entry.name, entry.type) for entry in files.list("/d")]
    assert listed == [("empty", "directory"), (odd, "file"), ("link", "symlink"), ("sub", "directory")]

    tree = tmp_path / "tree"
    files.download_directory("/d", tree)
    assert sorted(os.listdir(tree)) == [name for name, _ in listed]
    assert (os.readlink(tree / "link"), (tree / "link").read_bytes()) == ("sub/binary", BINARY)
    assert (tree / "sub/binary").stat().st_mode & 0o777 == 0o755

    with pytest.raises(ingle.InvalidError):  # which is answered while the body is still being sent
        files.write("/d/", bytes(8 << 20))
    files.remove("/d", recursive=True)
    with pytest.raises(ingle.GuestFileNotFoundError):
        files.read("/d/link")


def test_pause_wake_and_resume(box):
    box.pause()
    assert box.state == box.refresh().state == "paused"
    assert box.run(["pidof", "httpd"]).exit_code == 0
    assert box.refresh().state == "running"
    box.pause()
    box.resume()
    assert box.state == "running"


def test_snapshot_rollback_fork_and_restart(client, box):
    box.files.write("/run/state", "before")
    snapshot = box.snapshot(f"{box.name}-before")
    assert client.snapshots.get(snapshot.name).id == snapshot.id
    assert [found.id for found in client.snapshots.list(sandbox=box.id)] == [snapshot.id]
    box.files.write("/run/state", "after")
    fork = box.fork(name=f"{box.name}-fork")
    box.rollback(snapshot)
    assert (box.files.read_text("/run/state"), fork.files.read_text("/run/state")) == ("before", "after")
    client.snapshots.delete(snapshot.id)
    assert client.snapshots.list(sandbox=box.id) == []

    fork.restart()
    assert fork.run("cat /prepared /run/state").stdout == "prepared\n"
    client.sandboxes.delete(fork.name)
    fork.delete()
    with pytest.raises(ingle.NotFoundError):
        fork.refresh()


def test_token(box, flavour):
    token = box.create_token(expires_in_seconds=600)
    with connect(flavour, api_key=token.token) as confined:
        own = confined.sandboxes.connect(token.sandbox_id)
        assert own.run("echo in").stdout == "in\n"
        with pytest.raises(ingle.ForbiddenError):
            own.delete()
        box.revoke_token(token.id)
        with pytest.raises(ingle.UnauthorizedError):
            own.refresh()


def visit(link):
    """Sends a preview's request to the appliance's listener, as not every resolver knows *.localhost."""
    url = httpx.URL(link)
    return httpx.get(
        url.copy_with(host="127.0.0.1"), headers={"Host": url.netloc}, trust_env=False, verify=False, timeout=300
    )


def test_preview(box):
    preview = box.preview(8000, expires_in_seconds=600)
    first, second = preview.token, preview.create_token()
    assert (visit(first.url).text, visit(preview.url).status_code) == ("served", 401)
    preview.revoke_token(first.id)
    assert (visit(first.url).status_code, visit(second.url).status_code) == (401, 200)
    assert [token.id for token in preview.tokens()] == [second.id]
    preview.revoke_all_tokens()
    assert visit(second.url).status_code == 401
    public = box.preview(8000, access="public")
    assert (public.token, visit(public.url).text) == (None, "served")
    assert box.preview(8000).info == public.info
    [listed] = box.previews()
    listed.delete()
    assert (box.previews(), visit(public.url).status_code) == ([], 404)


def test_audit(client, box):
    box.run(["echo", "audited"])
    started = eventually(lambda: [e for e in box.audit(kind="command") if e.args == ["echo", "audited"]])[-1]
    recent = datetime.now(timezone.utc) - timedelta(hours=1)
    assert len(client.audit.list(sandbox=box.id, since=recent, limit=2)) == 2
    assert client.audit.list(sandbox=box.id, until=recent) == []
    exported = [event.id for event in client.audit.export(sandbox=box.id, kind=["command", "file"])]
    assert started.id in exported and exported == sorted(exported)
    with closing(client.audit.follow(sandbox=box.id, kind="command", after=started.id - 1)) as events:
        assert next(events) == started
        box.run(["echo", "followed"])
        assert any(event.args == ["echo", "followed"] for event in events)


def test_from_image(client):
    box = client.sandboxes.create(from_image=IMAGE, memory_mib=256, disk_mib=512)
    assert box.run("echo from the image").stdout == "from the image\n"
    box.delete()


def test_python_and_secrets(client, flavour):
    box = client.sandboxes.create(
        name=f"python-{flavour}-secrets",
        template="code-interpreter",
        inline_secrets={"INLINE": {"preset": "github", "value": SECRET_VALUE}},
        egress={"allow": [{"host": UPSTREAM}]},
    )
    result = box.run_python("import os; print(input(), os.environ['INLINE']); 1 / 0", stdin="holds")
    assert result.stdout.startswith("holds ") and "ingle_standin_" in result.stdout
    assert (result.exit_code, result.stderr.splitlines()[-1]) == (1, "ZeroDivisionError: division by zero")

    box.attach_secret("ATTACHED", SECRET)
    calls = [f'-H "Authorization: Bearer ${name}" https://{UPSTREAM}/python' for name in ("INLINE", "ATTACHED")]
    assert box.run("curl -sS " + " --next ".join(calls)).stdout == "accepted" * 2
    box.detach_secret("ATTACHED")
    assert (list(box.info.secrets), box.run("echo ${ATTACHED-unset}").stdout) == (["INLINE"], "unset\n")
    [event] = eventually(lambda: box.network_log(kind="request", verdict="allowed", limit=1))
    assert (event.host, event.path, event.status, len(event.secret_ids)) == (UPSTREAM, "/python", 200, 1)
    box.delete()
