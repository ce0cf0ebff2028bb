import ssl
import subprocess

import faults
import pytest
from blocking import connect
from faults import KEY, sandbox

import ingle


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"endpoint": None}, "INGLE_ENDPOINT"),
        ({"endpoint": "ingle.test:7070"}, "not a URL"),
        ({"endpoint": "https://me:hunter2@ingle.test"}, "not a URL"),
        ({"endpoint": "https://ingle.test?key=hunter2"}, "not a URL"),
        ({"endpoint": "https://ingle.test:port"}, "not a URL"),
        ({"endpoint": "https://ingle.test:70000"}, "not a URL"),
        ({"endpoint": "https://a.test,https://b.test"}, "takes one endpoint"),
        ({"endpoint": "http://ingle.test"}, "clear text"),
        ({"endpoint": "http://127.0.0.1.ingle.test"}, "clear text"),
        ({"api_key": None}, "INGLE_API_KEY"),
        ({"api_key": "hunter2\nX: y"}, "header cannot carry"),
        ({"team": "hunter2\nX: y"}, "INGLE_TEAM"),
        ({"ca_file": "/no/such/file"}, "read CA file"),
        ({"ca_file": __file__}, "no PEM certificate"),
        ({"ca_file": "/dev/null"}, "no PEM certificate"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ingle.ConfigError, match=message) as caught:
        ingle.Ingle(**{"endpoint": "http://localhost:1", "api_key": KEY, **settings})
    assert "hunter2" not in repr(caught.value)


def test_settings_come_from_the_environment(flavour, server, monkeypatch):
    monkeypatch.setenv("INGLE_ENDPOINT", server.endpoint + "/under/")
    monkeypatch.setenv("INGLE_API_KEY", KEY + "\n")
    server.will(sandbox())
    with connect(flavour) as client:
        client.sandboxes.connect("box")
        assert KEY not in repr(client)
    assert server.requests[0].path == "/under/v1/sandboxes/box"
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    with pytest.raises(ingle.ConfigError, match="no API key"):
        ingle.Ingle(api_key="")


@pytest.mark.parametrize(("given", "sent"), [(None, "web"), ("data", "data"), ("", None)])
def test_the_team_is_sent(flavour, server, monkeypatch, given, sent):
    monkeypatch.setenv("INGLE_TEAM", "web\n")
    caller = {"name": "ada", "principal_id": "p1", "role": "operator", "team_id": "t1", "team_name": "web"}
    server.will(faults.ok(caller))
    with connect(flavour, endpoint=server.endpoint, api_key=KEY, team=given) as client:
        assert client.caller() == ingle.Caller(**caller)
    assert (server.requests[0].path, server.requests[0].headers.get("Ingle-Team")) == ("/v1/caller", sent)


def test_loopback_is_never_proxied(flavour, server, monkeypatch):
    for variable in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(variable, server.endpoint)
    monkeypatch.setenv("no_proxy", "")
    server.will(sandbox())
    with connect(flavour, endpoint=server.endpoint, api_key=KEY) as client:
        client.sandboxes.connect("box")
    assert server.requests[0].path == "/v1/sandboxes/box"  # a proxy would be sent the whole URL


def test_tls(flavour, tmp_path):
    cert, key = tmp_path / "ca.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    where = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*make.split(), *where], check=True, capture_output=True)
    context, handshakes = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(cert, key)
    context.sni_callback = lambda *_: handshakes.append(1)
    with faults.Server() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.start()
        server.will(sandbox())
        settings = {"endpoint": server.endpoint.replace("http", "https"), "api_key": KEY}
        with connect(flavour, **settings) as client, pytest.raises(ingle.ConfigError, match="INGLE_CA_FILE"):
            client.sandboxes.connect("box")
        assert len(handshakes) == 1
        with connect(flavour, ca_file=cert, **settings) as client:
            assert client.sandboxes.connect("box").id == "sb1"
        server.shutdown()
