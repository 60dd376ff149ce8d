"""Schemathesis makes requests from the OpenAPI document, and holds the answers to it. EXAMPLES and SEED vary it."""

import os
from uuid import uuid4

import httpx
import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

EXAMPLES = int(os.environ.get("EXAMPLES", "8"))
SEED = int(os.environ.get("SEED", "1"))

CONFORMANCE = [
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
# Only the server can make these, so a request with a made-up one gets no further than its parser.
OPAQUE = ("basedOn", "ifUnchanged", "version", "cursor", "handoff", "after", "minSeq", "epoch")


@pytest.fixture(scope="module")
def session(token):
    with requests.Session() as session:
        session.headers["authorization"] = f"Bearer {token}"
        yield session


def operations_of(server):
    document = httpx.get(f"{server.http_url}/openapi.json").json()
    # An event stream never ends. test_threads.py holds its events to their types.
    schema = schemathesis.openapi.from_dict(document).exclude(operation_id="events")
    return [result.ok() for result in schema.get_all_operations()]


def fields_of(case):
    return case.body if case.method == "POST" else case.query or {}


def in_a_live_turn(case, client):
    """Points a valid request at a space with something in it, so that it reaches the route's own code."""
    space = client.space(uuid4().hex)
    case.path_parameters["space"] = space.name
    fields = fields_of(case)
    for name in OPAQUE:
        fields.pop(name, None)
    if "space" in fields:
        fields["space"] = space.name
    thread = space.thread("chat")
    if "thread" in fields or "reply" in fields:
        thread.ask("Where?", id="q")
    if "reply" in fields:
        fields.pop("thread", None)
        fields["reply"] = thread.lease()._reply
    elif "thread" in fields:
        fields["thread"] = thread.id
    fields.pop("timeoutMs", None)


def fuzz(operation, mode, send):
    @seed(SEED)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(mode), st.booleans())
    def run(case, coin):
        send(case, coin)

    run()


def test_valid_requests_get_the_answers_that_the_document_describes(server, session, second_client, subtests):
    succeeded = set()

    def send(case, is_left_as_made):
        if not is_left_as_made:
            in_a_live_turn(case, second_client)
        elif not case.path.endswith(("/delete", "/reopen")):
            fields_of(case)["timeoutMs"] = 50
        response = case.call(server.http_url, session)
        # A made-up receipt never comes, and may well be waited for in vain.
        assert response.status_code < 500 or (is_left_as_made and response.status_code == 504), response.text
        case.validate_response(response, checks=CONFORMANCE)
        if response.status_code == 200:
            succeeded.add(case.operation.label)

    operations = operations_of(server)
    for operation in operations:
        with subtests.test(operation.label):
            fuzz(operation, GenerationMode.POSITIVE, send)
    assert len(succeeded) > len(operations) * 3 / 4


def test_requests_that_break_the_document_are_refused(server, session, subtests):
    def send(case, _):
        response = case.call(server.http_url, session)
        assert response.status_code < 500, response.text
        # Schemathesis's list of refusals lacks these two, which are for a name or a URL that is too long.
        refusal = [] if response.status_code in (413, 431) else [checks.negative_data_rejection]
        case.validate_response(response, checks=CONFORMANCE + refusal)

    for operation in operations_of(server):
        with subtests.test(operation.label):
            fuzz(operation, GenerationMode.NEGATIVE, send)
