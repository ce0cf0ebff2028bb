import faults
import pytest
from blocking import connect

from ingle import _retry


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """Shortens the waits, and hides any real appliance."""
    for variable in ("INGLE_ENDPOINT", "INGLE_API_KEY", "INGLE_CA_FILE", "INGLE_TEAM"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(_retry, "RETRY_SECONDS", (0.001, 0.002))
    monkeypatch.setattr(_retry, "REFUSAL_SECONDS", (0.001, 0.002))
    monkeypatch.setattr(_retry, "RECONNECT_EVERY_SECONDS", 0.001)


@pytest.fixture
def server():
    with faults.Server() as server:
        server.start()
        yield server
        server.shutdown()


@pytest.fixture(params=["sync", "async"])
def flavour(request):
    return request.param


@pytest.fixture
def client(flavour, server):
    with connect(flavour, endpoint=server.endpoint, api_key=faults.KEY) as client:
        yield client


@pytest.fixture
def box(client, server):
    server.will(faults.sandbox())
    return client.sandboxes.connect("box")


@pytest.fixture
def job(box, server):
    server.will(faults.ok(faults.COMMAND))
    return box.command("job")
