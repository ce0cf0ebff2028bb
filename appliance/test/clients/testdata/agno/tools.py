"""Has an agent call each of Agno's Superserve tools: tools.py sync|async DECOY_ID.

The sync process leaves a sandbox in the session, which the async one must find.
"""

import asyncio
import json
import os
import sys
import zipfile

import httpx
from agent import make_agent
from agno.models.base import Model
from agno.models.response import ModelResponse
from agno.tools.superserve import SuperserveTools
from superserve import Sandbox

MODE, DECOY = sys.argv[1:]


def expect(got, *wants):
    for want in wants:
        assert want in got, f"{want!r} is not in {got!r}"


def ids(listing):
    return {sandbox["id"] for sandbox in json.loads(listing)}


def script():
    """Yields each call of a tool, and is sent its result."""
    info = json.loads((yield "get_sandbox_info", {}))
    assert info["status"] == "active" and info["metadata"] == {"by": "agno"}, info
    if MODE == "async":
        assert (yield "read_file", {"file_path": "/home/user/left.txt"}) == info["id"]

    expect((yield "run_python_code", {"code": "print('é' * 2, 6 * 7)"}), "éé 42", "Exit code: 0")
    expect(
        (yield "run_command", {"command": "pwd; echo $GREETING >&2; exit 3"}),
        "STDOUT:\n/home/user",
        "STDERR:\nhello",
        "Exit code: 3",
    )
    expect((yield "create_file", {"file_path": "/home/user/site/index.html", "content": "naïve"}), "File written")
    assert (yield "read_file", {"file_path": "/home/user/site/index.html"}) == "naïve"
    expect((yield "list_files", {"directory": "/home/user/site"}), "index.html")
    expect((yield "download_directory", {"sandbox_path": "/home/user/site", "local_path": MODE + ".zip"}), "Downloaded")
    assert zipfile.ZipFile(MODE + ".zip").read("site/index.html").decode() == "naïve"
    expect((yield "delete_file", {"file_path": "/home/user/site"}), "Deleted")
    expect((yield "read_file", {"file_path": "/home/user/site/index.html"}), '"status": "error"')

    expect((yield "attach_secret", {"env_key": "TOKEN", "secret_name": "agno"}), "attached")
    whoami = f'curl -sS -H "Authorization: Bearer $TOKEN" {os.environ["INDEX_URL"]}/whoami'
    expect((yield "run_command", {"command": whoami + "; echo $TOKEN"}), "the real key", "ingle_standin_")
    expect((yield "detach_secret", {"env_key": "TOKEN"}), "removed")
    expect((yield "run_command", {"command": "echo ${TOKEN-unset}"}), "unset")

    # No tool publishes a port. The decoy's was published by the Go test.
    url = yield "get_preview_url", {"port": 8000}
    expect(url, info["id"])
    unpublished = httpx.get(url)
    assert unpublished.status_code == 404 and "not published" in unpublished.text, unpublished.text
    assert httpx.get(url.replace(info["id"], DECOY), timeout=120).text == "decoy\n"

    expect((yield "pause_sandbox", {}), "paused")
    assert json.loads((yield "get_sandbox_info", {}))["status"] == "paused"
    expect((yield "resume_sandbox", {}), "resumed")
    assert json.loads((yield "get_sandbox_info", {}))["status"] == "active"

    assert {info["id"], DECOY} <= ids((yield "list_sandboxes", {}))
    expect((yield "shutdown_sandbox_by_id", {"sandbox_id": DECOY}), "shut down")
    expect((yield "shutdown_sandbox", {}), info["id"], "shut down")
    assert not {info["id"], DECOY} & ids((yield "list_sandboxes", {}))

    if MODE == "sync":
        left = json.loads((yield "get_sandbox_info", {}))["id"]
        expect((yield "create_file", {"file_path": "/home/user/left.txt", "content": left}), "File written")


class Scripted(Model):
    """Stands in for a model, and calls the tools that the script names."""

    def __init__(self):
        super().__init__(id="scripted")
        self.steps, self.called, self.turns = script(), set(), 0

    def invoke(self, messages, **_):
        try:
            name, arguments = self.steps.send(messages[-1].content if self.turns else None)
        except StopIteration:
            return ModelResponse(role="assistant", content="finished")
        self.called.add(name)
        self.turns += 1
        call = {
            "id": f"call-{self.turns}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        return ModelResponse(role="assistant", tool_calls=[call])

    async def ainvoke(self, messages, **_):
        return self.invoke(messages)

    def unused(self, *_, **__):
        raise NotImplementedError

    invoke_stream = ainvoke_stream = _parse_provider_response = _parse_provider_response_delta = unused


def refuse(*_, **__):
    raise AssertionError("an async run used a sync tool")


model = Scripted()
tools = SuperserveTools(all=True, metadata={"by": "agno"}, env_vars={"GREETING": "hello"})
agent = make_agent(model, tools)
if MODE == "sync":
    run, offered = agent.run("go"), tools.functions
else:
    Sandbox.create = Sandbox.connect = Sandbox.list = Sandbox.kill_by_id = refuse
    run, offered = asyncio.run(agent.arun("go")), tools.async_functions
assert run.content == "finished", f"after {model.turns} calls: {run.content}"
assert model.called == set(offered), f"not called: {set(offered) - model.called}"
print(len(model.called), "tools")
