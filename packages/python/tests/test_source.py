import re
from typing import get_args, get_type_hints

import httpx
import pytest

from factweave import _encode, types
from generate_sync import PACKAGE, generate


def test_the_sync_client_is_up_to_date():
    files = {path: path.read_text("utf-8") for path in (PACKAGE / "_sync").glob("*.py")}
    assert files == generate(), "Run scripts/generate_sync.py."


@pytest.fixture(scope="module")
def operations(server):
    paths = httpx.get(f"{server.http_url}/openapi.json").json()["paths"]
    return {
        (method, path.rpartition("/")[2]): one for path, methods in paths.items() for method, one in methods.items()
    }


def test_the_client_calls_every_route(operations):
    source = "".join(path.read_text("utf-8") for path in (PACKAGE / "_async").glob("*.py"))
    calls = re.findall(r'[._](get|post|once|send)\(\s*[\w."]+, "(\w+)"', source)
    assert {("get" if verb in ("get", "send") else "post", route) for verb, route in calls} == set(operations)


@pytest.mark.parametrize(
    ("options", "method", "route"),
    [
        (types.WriteOptions, "post", "write"),
        (types.NoteOptions, "post", "notes"),
        (types.FactsOptions, "get", "facts"),
        (types.PackOptions, "post", "pack"),
        (types.SearchOptions, "post", "search"),
        (types.EraseOptions, "post", "erase"),
        (types.ThreadChanges, "post", "threads"),
        (types.PrepareOptions, "post", "prepare"),
    ],
)
def test_every_keyword_argument_is_a_field_of_its_route(operations, options, method, route):
    operation = operations[method, route]
    if method == "get":
        fields = {parameter["name"] for parameter in operation["parameters"]}
    else:
        fields = set(operation["requestBody"]["content"]["application/json"]["schema"]["properties"])
    assert set(httpx.QueryParams(_encode.query(dict.fromkeys(get_type_hints(options), "")))) <= fields


def test_the_names_that_may_be_chosen_are_the_servers(operations):
    def field(route, name):
        return operations["post", route]["requestBody"]["content"]["application/json"]["schema"]["properties"][name]

    assert set(get_args(types.Source)) == set(field("write", "source")["enum"])
    assert set(get_args(types.HitKind)) == set(field("search", "kinds")["items"]["enum"])
    assert set(get_args(types.Format)) == set(field("step", "format")["enum"])
