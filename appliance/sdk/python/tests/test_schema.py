"""Holds the SDK's names to the Go types that define the API."""

import dataclasses
import re
from pathlib import Path

import pytest

import ingle
from ingle import specs

API = "".join(path.read_text("utf-8") for path in (Path(__file__).parents[3] / "api").glob("*.go"))
REQUESTS = "SandboxSpec SandboxUpdate InlineSecret SecretHostAuth SecretScope RegistryAuth EgressRule File TerminalSize"
ANSWERS = """Snapshot Usage Preparation Binding Exit CommandInfo FileInfo Token PreviewToken NetworkEvent AuditEvent
Caller Storage Recovery"""


def fields(struct):
    body = re.search(rf"^type {struct} struct {{\n(.*?)^}}", API, re.M | re.S)[1]
    return set(re.findall(r'`json:"(\w+)', body)).union(*map(fields, re.findall(r"^\t(\w+)$", body, re.M)))


@pytest.mark.parametrize("name", REQUESTS.split())
def test_requests_have_every_field(name):
    assert set(getattr(specs, name).__annotations__) == fields(name)


@pytest.mark.parametrize(
    ("name", "struct"),
    [("SandboxInfo", "Sandbox"), ("PreviewInfo", "Preview"), *((name, name) for name in ANSWERS.split())],
)
def test_answers_have_every_field(name, struct):
    never_returned = {"inline_secrets", "registry_auth"}
    assert {field.name for field in dataclasses.fields(getattr(ingle, name))} == fields(struct) - never_returned


def test_every_code_has_a_class():
    of_other_routes = {"port_closed", "method_not_allowed"}
    classes = {kind.code for kind in ingle.APIError.__subclasses__() if kind.__name__ in ingle.__all__}
    assert classes == set(re.findall(r' Code = "(\w+)"', API)) - of_other_routes
