"""Uses all of the Python SDK. The Go test names what it has prepared in the environment."""

import asyncio
import io
import os
import unittest
import zipfile

import httpx
import superserve as ss
from superserve import AsyncSandbox, NetworkConfig, Sandbox, Secret, Snapshot, Template

TINY, IMAGE, SERVICE, DECLARED = (os.environ[name] for name in ("TINY", "IMAGE", "SERVICE", "DECLARED"))
NAME = "py: ünï/code"


def setUpModule():
    global box
    box = Sandbox.create(
        name=NAME, from_template=TINY, metadata={"suite": "py"}, env_vars={"A": "1"}, timeout_seconds=3000
    )
    unittest.addModuleCleanup(box.kill)


def sh(command, sandbox=None):
    result = (sandbox or box).commands.run(command, timeout_seconds=120)
    assert result.exit_code == 0, result
    return result.stdout.strip()


def reaches(host):
    return box.commands.run(f"wget -qO- http://{host}/", timeout_seconds=120).exit_code == 0


class Sandboxes(unittest.TestCase):
    def test_info_update_and_list(self):
        info = box.get_info()
        self.assertEqual((info.name, info.status, info.memory_mib, info.timeout_seconds), (NAME, "active", 256, 3000))
        self.assertEqual((info.metadata, info.preview_access), ({"suite": "py"}, "private"))
        box.update(metadata={"suite": "py", "b": "2"}, auto_delete_seconds=900)
        [info] = Sandbox.list(metadata={"b": "2", "suite": "py"}, status=["active", "paused"], limit=5)
        self.assertEqual(
            (info.id, info.name, info.auto_delete_seconds, info.timeout_seconds), (box.id, NAME, 900, 3000)
        )
        self.assertEqual(Sandbox.list(metadata={"suite": "py"}, status="failed"), [])
        self.assertEqual(Sandbox.list(metadata={"suite": "py"}, offset=1), [])
        Sandbox.update_by_id(box.id, metadata={"suite": "py"}, auto_delete_seconds=None)
        self.assertIsNone(box.get_info().auto_delete_seconds)

    def test_pause_and_wake(self):
        box.pause(wait=True)
        self.assertEqual(box.get_info().status, "paused")
        box.resume()
        self.assertEqual(box.get_info().status, "active")
        box.pause()
        self.assertEqual(sh("echo awake"), "awake")

    def test_more_connects_than_there_can_be_tokens(self):
        for _ in range(260):
            again = Sandbox.connect(box.id)
        self.assertEqual((sh("echo new", again), sh("echo old")), ("new", "old"))

    def test_declared_elsewhere(self):
        [info] = [info for info in Sandbox.list() if info.name == DECLARED]
        declared = Sandbox.connect(info.id)
        self.assertEqual(sh("pwd", declared), "/")
        with self.assertRaisesRegex(ss.ConflictError, "cannot express"):
            declared.update(network=info.network)

    def test_refusals(self):
        with self.assertRaisesRegex(ss.NotFoundError, "superserve/hermes.*superserve/base"):
            Sandbox.create(name="x", from_template="superserve/hermes")
        with self.assertRaisesRegex(ss.ValidationError, "names no secret"):
            Sandbox.create(name="x", from_template=TINY, secrets={"A": "no-such-secret"})
        with self.assertRaisesRegex(ss.ValidationError, "reserved"):
            box.update(metadata={"superserve.name": "x"})
        with self.assertRaises(ss.AuthenticationError):
            Sandbox.list(api_key="wrong")
        with self.assertRaises(ss.NotFoundError):
            Sandbox.connect("00000000-0000-0000-0000-000000000000")
        with self.assertRaisesRegex(ss.ServerError, "no desktop"):
            box.desktop.screenshot()

    def test_base_urls_of_the_vendor(self):
        for url in "https://api.superserve.ai", "https://api-usw.superserve.ai":
            self.assertEqual(sh("echo here", Sandbox.connect(box.id, base_url=url)), "here")

    def test_snapshot_and_fork(self):
        sh("echo before >state; sleep 1000 >/dev/null 2>&1 &")
        snapshot = box.snapshot(name="first one", idempotency_key="k")
        self.addCleanup(Snapshot.delete_by_id, snapshot.id)
        self.assertEqual((snapshot.name, snapshot.status, snapshot.resources.memory_mib), ("first one", "ready", 256))
        self.assertEqual(box.snapshot(name="first one", idempotency_key="k").id, snapshot.id)
        self.assertEqual(snapshot.rename("re_named").name, "re_named")
        self.assertEqual([(s.id, s.name) for s in box.snapshots(limit=5)], [(snapshot.id, "re_named")])
        sh("echo after >state")

        fork = Sandbox.create(name=NAME, from_snapshot=Snapshot.get(snapshot.id))
        self.addCleanup(Sandbox.kill_by_id, fork.id)
        self.assertEqual(sh("pidof sleep >/dev/null && cat state && echo $A", fork), "before\n1")
        info = fork.get_info()
        self.assertEqual((info.name, info.source_snapshot_id, info.timeout_seconds), (NAME, snapshot.id, 3000))
        snapshot.delete()
        self.assertRaises(ss.NotFoundError, snapshot.get_info)


class Commands(unittest.TestCase):
    def test_run(self):
        result = box.commands.run("pwd; echo $A$B; id -un >&2; exit 7", cwd="/tmp", env={"B": "2"}, user="nobody")
        self.assertEqual((result.stdout, result.stderr, result.exit_code), ("/tmp\n12\n", "nobody\n", 7))
        self.assertEqual(sh("pwd"), "/home/user")
        self.assertEqual(box.commands.run("sleep 100", timeout_seconds=1).exit_code, 124)

    def test_stream(self):
        # A character is split, a line separator follows, and the end is not UTF-8.
        pieces, errors = [], []
        command = r"printf '\342\202'; sleep 0.3; printf '\254\302\205x\377\342'; echo no >&2; exit 2"
        result = box.commands.run(command, on_stdout=pieces.append, on_stderr=errors.append)
        self.assertEqual(("".join(pieces), errors, result.exit_code), ("€\x85x\ufffd\ufffd", ["no\n"], 2))

    def test_files(self):
        content = os.urandom(300_000)
        box.files.write("/home/user/tré e/sub/a&b.bin", content)
        self.assertEqual(box.files.read("/home/user/tré e/sub/a&b.bin"), content)
        sh("cd tr*; chmod 755 sub/*; ln -s /etc/passwd link")
        archive = zipfile.ZipFile(io.BytesIO(box.files.download_dir("/home/user/tré e/")))
        self.assertEqual(archive.namelist(), ["tré e/sub/", "tré e/sub/a&b.bin"])
        self.assertEqual(archive.read("tré e/sub/a&b.bin"), content)
        self.assertEqual(archive.getinfo("tré e/sub/a&b.bin").external_attr >> 16 & 0o777, 0o755)
        self.assertRaises(ss.NotFoundError, box.files.read_text, "/missing")
        with self.assertRaisesRegex(ss.SandboxError, "directory"):
            box.files.write("/etc", bytes(30 << 20))


class Async(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.box = await AsyncSandbox.connect(box.id)

    async def test_calls(self):
        await self.box.files.write("/tmp/async/a", "é")
        self.assertEqual(await self.box.files.read_text("/tmp/async/a"), "é")
        pieces = []
        await self.box.commands.run("cat /tmp/async/a", on_stdout=pieces.append)
        self.assertEqual(pieces, ["é"])
        async with ss.async_connection_pool():
            self.assertEqual((await ss.AsyncTemplate.connect(TINY)).status, "ready")
            self.assertEqual(await ss.AsyncSnapshot.list(box.id), [])
            self.assertIn("github", [provider.name for provider in await ss.AsyncProvider.list()])
            with self.assertRaises(ss.NotFoundError):
                await ss.AsyncSecret.get("missing")

    async def test_spawn(self):
        session = await self.box.commands.spawn("wc -c; echo $B >&2; exit 4", env={"B": "2"})
        await session.stdin.write(bytes(1 << 20))
        await session.stdin.close()
        result = await session.wait()
        self.assertEqual((result.stdout.strip(), result.stderr, result.exit_code), ("1048576", "2\n", 4))

    async def test_signal_passes_unread_input(self):
        session = await self.box.commands.spawn("exec sleep 1000")
        await session.stdin.write(bytes(2 << 20))
        await session.kill("SIGNOTHING")
        await session.kill("SIGINT")
        result = await session.wait()
        self.assertEqual(result.exit_code, 130)
        self.assertIn("is not a signal", result.stderr)

    async def test_spawn_that_cannot_start(self):
        result = await (await self.box.commands.spawn("true", env={"not a name": ""})).wait()
        self.assertEqual(result.exit_code, 125)
        self.assertIn("not a valid variable name", result.stderr)


class Network(unittest.TestCase):
    def test_rules_and_log(self):
        self.addCleanup(box.update, network=NetworkConfig())
        self.assertFalse(reaches(SERVICE))
        rules = NetworkConfig(allow_out=[SERVICE], deny_out=["0.0.0.0/0"])
        box.update(network=rules)
        self.assertEqual(box.get_info().network, rules)
        self.assertTrue(reaches(SERVICE))
        self.assertFalse(reaches("denied.example.com"))

        blocked = box.get_network_log(verdict="blocked", limit=1)
        self.assertEqual((blocked.events[0].host, blocked.has_more), ("denied.example.com", True))
        older = box.get_network_log(before=blocked.next_cursor, since="2020-01-01T00:00:00Z").events
        self.assertLess(older[0].id, blocked.events[0].id)
        self.assertIn((SERVICE, "GET", 200, "domain"), [(e.host, e.method, e.status, e.match_rule) for e in older])
        self.assertEqual(box.get_network_log(before="2020-01-01T00:00:00Z").events, [])

    def test_secrets(self):
        self.addCleanup(box.update, network=NetworkConfig())
        box.update(network=NetworkConfig(allow_out=[SERVICE]))
        secret = Secret.create(name="_py", value="first", hosts=[SERVICE], auth={"type": "api-key", "header": "X-Key"})
        self.addCleanup(Secret.delete_by_name, "_py")
        self.assertEqual((secret.name, secret.auth_type, secret.auth_config), ("_py", "api-key", {"header": "X-Key"}))
        self.assertRaises(ss.ConflictError, Secret.create, name="_py", value="x", provider="openai")
        self.assertIn("_py", [s.name for s in Secret.list()])

        box.attach_secret("KEY", "_py")
        call = "wget -qO- http://broker.internal/KEY/path"
        self.assertIn("ingle_standin_", sh("echo $KEY"))
        self.assertEqual(sh(call), "a key of 5 bytes")
        Secret.get("_py").rotate("the second")
        self.assertEqual(sh(call), "a key of 10 bytes")
        newest, oldest = secret.get_audit(status="2xx")
        self.assertEqual((newest.sandbox_id, newest.secret_id, newest.path), (box.id, secret.id, "/path"))
        self.assertEqual(secret.get_audit(before=newest.id), [oldest])
        self.assertEqual(secret.get_audit(status="errors"), [])
        self.assertEqual([(b.sandbox_name, b.env_key) for b in secret.get_sandboxes()], [(NAME, "KEY")])

        secret.delete()
        self.assertEqual(
            [(b.env_key, b.secret_name, b.revoked) for b in box.get_info().secrets], [("KEY", "_py", True)]
        )
        box.detach_secret("KEY")
        self.assertIsNone(box.get_info().secrets)

    def test_providers(self):
        providers = {p.name: p for p in ss.Provider.list()}
        kinds = {name: providers[name].auth_type for name in ("openai", "anthropic", "pypi", "aws")}
        self.assertEqual(kinds, {"openai": "bearer", "anthropic": "api-key", "pypi": "basic", "aws": "custom"})
        secret = Secret.create(name="py-preset", value="x", provider="anthropic")
        self.addCleanup(secret.delete)
        info = secret.get_info()
        self.assertEqual((info.provider_shortcut, info.hosts), ("anthropic", ["api.anthropic.com"]))

    def test_previews(self):
        sh("mkdir -p /www && echo page >/www/files && httpd -p 127.0.0.1:8000 -h /www")
        url = box.get_preview_url(8000) + "/files"

        def status(**request):
            return httpx.get(url, timeout=120, **request).status_code

        self.assertEqual(status(), 404)
        self.assertEqual(box.publish_preview_port(8000).access, "private")
        self.assertEqual(status(), 401)
        token = box.get_preview_token(8000)
        self.assertEqual(box.get_preview_token(8000).token, token.token)
        self.assertEqual(status(headers={token.header: token.token}), 200)
        self.assertEqual(status(params={"superserve_preview_token": token.token}), 200)
        self.assertEqual(
            httpx.get(box.get_signed_preview_url(8000).replace("?", "/files?"), timeout=120).text, "page\n"
        )
        rotated = box.rotate_preview_token(8000)
        self.assertGreater(rotated.token_version, token.token_version)
        self.assertEqual(status(headers={token.header: token.token}), 401)
        self.assertEqual(status(headers={"X-Superserve-Preview-Token": rotated.token}), 200)

        self.addCleanup(box.update, preview_access="private")
        box.update(preview_access="public")
        box.publish_preview_port(8000)
        box.publish_preview_port(8001)
        self.assertEqual(
            [(p.port, p.access) for p in box.list_preview_ports().ports], [(8000, "private"), (8001, "public")]
        )
        box.publish_preview_port(8000, access="public")
        self.assertEqual(status(), 200)
        self.assertRaises(ss.ConflictError, box.get_preview_token, 8000)
        box.unpublish_preview_port(8000)
        self.assertEqual(status(), 404)


class Templates(unittest.TestCase):
    def test_system_templates(self):
        self.assertIn("superserve/node-22", [t.name for t in Template.list(name_prefix="superserve/")])
        self.assertEqual(Template.connect("superserve/python-3.11").name, "superserve/code-interpreter")

    def test_build(self):
        steps = [
            ss.RunStep(run="echo building; ln -s true /bin/sudo"),
            ss.EnvStep(env=ss.EnvStepValue(key="FROM", value="template")),
            ss.UserStep(user=ss.UserStepValue(name="app", sudo=True)),
            ss.WorkdirStep(workdir="/app"),
        ]
        start = {"start_cmd": "touch /tmp/started; exec sleep 1000", "ready_cmd": "test -e /tmp/started"}
        template = Template.create(name="py/app", from_=IMAGE, memory_mib=256, disk_mib=512, steps=steps, **start)
        self.addCleanup(Template.delete_by_id, "py/app")
        self.assertRaisesRegex(ss.ConflictError, "not ready", Sandbox.create, name="early", from_template=template)
        self.assertRaises(ss.ConflictError, Template.create, name="py/app", from_=IMAGE)
        events = []
        info = template.wait_until_ready(on_log=events.append, poll_interval_s=0.1)
        self.assertEqual((info.name, info.status, info.memory_mib), ("py/app", "ready", 256))
        self.assertIn("building\n", "".join(event.text for event in events))
        self.assertEqual((events[-1].finished, events[-1].status), (True, "ready"))

        made = Sandbox.create(name="py-app", from_template=Template.connect("py/app"))
        self.addCleanup(made.kill)
        self.assertEqual(sh("echo $FROM $(id -un) $PWD /tmp/start*", made), "template app /app /tmp/started")
        self.assertIn("NOPASSWD", made.commands.run("cat /etc/sudoers.d/app", user="root").stdout)

        build = template.rebuild()
        template.cancel_build(build.id)
        self.assertEqual(template.get_build(build.id).status, "cancelled")
        self.assertEqual([b.status for b in template.list_builds(limit=5)], ["cancelled", "ready"])
        template.delete()
        self.assertRaises(ss.NotFoundError, template.get_info)


unittest.main(warnings="ignore")
