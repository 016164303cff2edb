"""`openai_reply` and the command, against a server on loopback."""

import threading
import time
import traceback

import pytest
from chat.planted_models import Server, completion
from typer.testing import CliRunner

import gengap
from gengap.adapters import chat_agent, openai_reply
from gengap.cli import app
from gengap.errors import InputError

KEY = "sk-made-up-for-this-test"
HELLO = [[{"role": "user", "content": "Hello"}]]


@pytest.fixture
def server(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/usual")  # So that no default leads anywhere else.
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def task():
    return gengap.make_task("sokoban", view="text", levels=0, test_levels=3, horizon=20)


FAULTS = {
    "Check the key": lambda: (401, {"error": {"message": f"Incorrect API key: {KEY}"}}),
    "rate limit": lambda: (429, {"error": {"message": f"Slow down, {KEY}"}}),
    "maximum context.*less history": lambda: (400, {"error": {"message": "Over the maximum context length"}}),
    "HTTP 500": lambda: (500, "Oops"),
    "did not reply within 1 s": lambda: time.sleep(1.5) or (500, "Late"),
    "exactly one chat reply": lambda: (200, {"choices": []}),
    "broke off a reply": lambda: (200, completion("", "abort")),
    "for the reason .none": lambda: (200, completion(None, None)),
    "for the reason .error": lambda: (200, {"choices": [completion("I th")["choices"][0] | {"error": {"code": 502}}]}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_an_error_that_loses_no_reply_and_shows_no_key(task, server, message):
    def grade(timeout):
        reply = openai_reply("m", server.url, api_key=KEY, retries=0, timeout=timeout, concurrency=1)
        return gengap.evaluate(task, agent=chat_agent(reply))

    server.fault = lambda number: FAULTS[message]() if number == 5 else None
    with pytest.raises(InputError, match=f"{message}.*are kept") as caught:
        grade(1 if "within" in message else 60)
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert grade(60).success() == 1
    assert len(server.answered) == len(set(server.answered))


def test_with_no_cache_a_finished_grading_leaves_nothing_for_the_next(task, server):
    agent = chat_agent(openai_reply("m", server.url))
    assert gengap.evaluate(task, agent=agent).success() == 1
    server.fault = lambda number: (200, completion(None, "length"))  # Other weights, under the same name.
    assert gengap.evaluate(task, agent=agent).success() == 0


def test_requests_go_several_at_a_time_and_a_rate_limit_is_waited_out(server):
    together = threading.Barrier(3, timeout=30)

    def fault(number):
        if number > 3:
            return 200, completion("up")
        together.wait()
        return 429, {}

    server.fault = fault
    assert openai_reply("m", server.url, concurrency=3)(HELLO * 3) == ["up"] * 3


def test_the_users_key_goes_only_to_the_usual_address(server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    server.fault = lambda number: (200, completion("up"))
    for reply in (openai_reply("m", server.url), openai_reply("m"), openai_reply("m", server.url, api_key=f"{KEY}\n")):
        reply(HELLO)
        assert KEY not in repr(chat_agent(reply))
    assert [KEY in str(request) for request in server.requests] == [False, True, True]
    with pytest.raises(InputError, match="no key or password") as caught:
        openai_reply("m", f"{server.url}?key={KEY}")
    assert KEY not in str(caught.value)


def test_the_cache_is_keyed_by_the_model_and_its_settings(task, server, tmp_path):
    server.fault = lambda number: (200, completion(""))
    paid = []
    for model, settings in [("a", {}), ("a", {"temperature": 0.0}), ("b", {}), ("a", {"max_tokens": 9, "top_k": 1})]:
        gengap.evaluate(task, agent=chat_agent(openai_reply(model, server.url, **settings), cache=tmp_path), budget=99)
        paid.append(len(server.requests))
    assert paid == [paid[0], paid[0], 2 * paid[0], 3 * paid[0]]
    assert server.requests[-1][1].items() >= {"model": "a", "temperature": 0, "max_tokens": 9, "top_k": 1}.items()


@pytest.mark.slow
def test_the_command_needs_no_python_and_writes_the_key_nowhere(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.fault = lambda number: (200, completion(f"Your key is {KEY}.\nAnswer: down"))
    command = f"evaluate --model m --base-url {server.url} --task sokoban --levels 2 --test-levels 9 --budget 150"
    options = ["--validation-levels", "0", "--horizon", "15", "--api-key-env", "OPENAI_API_KEY"]
    done = CliRunner().invoke(app, [*command.split(), *options], catch_exceptions=False)
    assert "up to 150 replies" in done.output
    assert 0 < len(server.requests) <= 150
    files = [path.read_text(encoding="utf-8") for path in tmp_path.rglob("*.*")]
    assert [("Your key is" in text, KEY in text) for text in files] == [(True, False)] * 2
    assert KEY not in done.output
