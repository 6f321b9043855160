"""Les vrais clients, face à un faux fournisseur."""

import asyncio
import gc
import os
import socket
import time
import traceback
from dataclasses import replace
from email.utils import formatdate
from pathlib import Path

import pytest

from tests import loopback as wire
from tests.models.calls import ask, converse, reply_to, request, said, step, together
from vitrine.models import CachedModel, open_model
from vitrine.models.errors import Rejected, Unreached
from vitrine.models.remote import MAX_IDLE_PAUSES, MAX_LOST_CALLS, MAX_PAUSES
from vitrine.settings import GEMINI_DEFAULT

OK = wire.text("Douze.")


def failure(model, kind=Unreached):
    with pytest.raises(kind) as caught:
        ask(model)
    assert wire.KEY not in "".join(traceback.format_exception(caught.value))
    assert "\n" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize("call_id", ["c1", None])
def test_an_agent_completes_a_tool_turn(serve, name, call_id):
    server = serve(wire.call("chercher", id=call_id, ville="Nîmes"), OK)
    assert converse(open_model(name)) == "Douze."
    assert server.requests[1].results == [{"ville": "Nîmes"}]


def test_the_request_names_the_real_model_and_is_left_untouched(serve, name):
    server, sent = serve(OK), request(labels={"agent": "essai"})
    reply = ask(open_model(name), sent, stream=True)
    [seen] = server.requests
    assert seen.model == name.removeprefix("openai/")
    assert "stream" not in seen.path and not seen.body.get("stream")
    assert sent == request(labels={"agent": "essai"})
    assert reply.model_version == "loopback (simulé)"
    if seen.openai:
        assert seen.body["temperature"] == 0
    else:
        assert seen.body["generationConfig"] == {}


def test_one_model_serves_successive_loops_even_after_closing(serve, name):
    server = serve(OK)
    model = open_model(name)

    async def collect_then_ask():
        await reply_to(model)
        gc.collect(1)  # le client d'une boucle finie ne doit pas fermer celui de la suivante
        await asyncio.sleep(0)
        return await reply_to(model)

    assert [said(asyncio.run(collect_then_ask())) for _ in range(2)] == ["Douze."] * 2
    asyncio.run(model.aclose())
    assert said(ask(model)) == "Douze."
    assert len(server.requests) == 5


def test_vertex_settings_are_ignored(serve):
    server = serve(OK)
    os.environ.update(GOOGLE_GENAI_USE_ENTERPRISE="1", GOOGLE_CLOUD_PROJECT="projet")
    ask(open_model("gemini-essai"))
    assert server.requests[0].path == "/v1beta/models/gemini-essai:generateContent"
    assert server.requests[0].headers["x-goog-api-key"] == wire.KEY


def test_a_local_server_is_reached_without_the_proxy(serve, name):
    proxy, server = serve(OK), serve(OK)
    os.environ.update(http_proxy=proxy.url, no_proxy="", NO_PROXY="")
    ask(open_model(name))
    assert (len(proxy.requests), len(server.requests)) == (0, 1)


def test_calls_that_the_model_did_not_write_get_ids_and_signatures(serve, name):
    def exchange(*ids, **signed):
        calls = [{"function_call": {"id": id, "name": "f"}, **signed} for id in ids]
        results = [{"function_response": {"id": id, "name": "f", "response": {}}} for id in ids]
        return [step("model", *calls), step("user", *results)]

    server = serve(OK)  # il refuse un appel sans identifiant, sans résultat ou sans signature
    example = [*exchange(None), step("model", {"text": "Un."}), step("user", {"text": "Et là ?"})]
    own = exchange("sien", thought_signature=b"abc")
    ask(
        open_model(name),
        request("Où ?", *example, *exchange(None, None), *exchange("x", "x"), *own),
    )
    if contents := server.requests[0].body.get("contents"):
        [kept] = contents[-2]["parts"]
        assert (kept["functionCall"]["id"], kept["thoughtSignature"]) == ("sien", "YWJj")
        signed = [p.get("thoughtSignature") for c in contents for p in c["parts"]]
        assert list(filter(None, signed)) == ["skip_thought_signature_validator"] * 2 + ["YWJj"]
        assert "thoughtSignature" not in contents[1]["parts"][0]  # un tour passé


@pytest.mark.parametrize(
    ("model", "chosen", "sent"),
    [
        (GEMINI_DEFAULT, "", "MEDIUM"),
        (GEMINI_DEFAULT, "High", "HIGH"),
        (GEMINI_DEFAULT, "none", None),
        ("gemini-2.5-flash-lite", "", None),
    ],
)
def test_gemini_thinks_enough_to_use_its_tool(serve, model, chosen, sent):
    server = serve(OK)
    os.environ["VITRINE_THINKING"] = chosen
    ask(open_model(model))
    config = server.requests[0].body["generationConfig"]
    assert list(config.pop("thinkingConfig", {"": None}).values()) == [sent]
    assert config == {}


def test_a_model_that_takes_tools_only_without_reasoning(serve):
    pytest.importorskip("openai")
    refusal = wire.error(
        400,
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. "
        "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
    )
    server = serve(lambda sent: OK if sent.body.get("reasoning_effort") == "none" else refusal)
    model = open_model("openai/essai")
    assert [said(ask(model)), said(ask(model)), len(server.requests)] == ["Douze.", "Douze.", 3]
    os.environ["VITRINE_THINKING"] = "high"
    assert "VITRINE_THINKING=none" in str(failure(open_model("openai/essai")))
    assert server.requests[-1].body["reasoning_effort"] == "high"


@pytest.mark.parametrize("ending", ["PUP_LIMITED_DISABLED", "MISSING_THOUGHT_SIGNATURE"])
def test_an_ending_that_owes_nothing_to_the_model_stops_and_is_not_cached(serve, ending):
    serve(wire.raw({"candidates": [{"finishReason": ending}]}))
    error = failure(CachedModel(open_model("gemini-essai"), "cache"))
    assert error.fatal and ending in str(error) and not Path("cache").exists()


@pytest.mark.parametrize(
    ("temperature", "length", "sent"), [("0,7", "300", (0.7, 300)), ("none", "None", (None, None))]
)
def test_temperature_and_length_are_settings(serve, name, temperature, length, sent):
    server = serve(OK)
    os.environ.update(VITRINE_TEMPERATURE=temperature, VITRINE_MAX_TOKENS=length)
    ask(open_model(name), request(temperature=0))
    body = server.requests[0].body.get("generationConfig", server.requests[0].body)
    assert (body.get("temperature"), body.get("max_tokens", body.get("maxOutputTokens"))) == sent


def test_any_history_makes_a_valid_openai_request_without_a_key(serve):
    pytest.importorskip("openai")
    server = serve(OK)
    del os.environ["OPENAI_API_KEY"]
    ids = [None, "adk-1234", "gemini-7"]
    calls = [
        {"function_call": {"id": id, "name": "f", "args": {"n": n}}, "thought_signature": b"\xff"}
        for n, id in enumerate(ids)
    ]
    results = [
        {"function_response": {"id": ids[n], "name": "f", "response": {"é": n}}} for n in (2, 0, 1)
    ]
    thought = {"text": "Je réfléchis.", "thought": True}
    history = [step("model", thought, *calls), step("user", *results)]
    ask(open_model("openai/essai"), request("Où ?", *history, *history))
    messages = server.requests[0].body["messages"]
    answers = {message["tool_call_id"]: message["content"] for message in messages[2:5]}
    paired = [answers[call["id"]] for call in messages[1]["tool_calls"]]
    assert paired == ['{"é": 0}', '{"é": 1}', '{"é": 2}']
    assert "réfléchis" not in str(messages)
    assert wire.KEY not in str(server.requests[0].headers)


def test_a_minute_quota_pauses_every_run_and_says_so_once(serve, name):
    server, told = serve(wire.per_minute(0.1), OK), []

    async def both():
        paused = asyncio.Event()
        model = open_model(name, notify=lambda sentence: (told.append(sentence), paused.set()))
        first = asyncio.create_task(reply_to(model))
        await paused.wait()
        return await reply_to(model), await first

    assert [said(reply) for reply in asyncio.run(both())] == ["Douze."] * 2
    refused, *later = server.requests
    assert len(later) == 2 and all(seen.time - refused.time > 0.08 for seen in later)
    assert told == [f"Quota par minute atteint pour « {name} » : pause de 1 s."]


def test_latency_leaves_out_the_failed_attempts(serve, name):
    server = serve(wire.per_minute(0.03), wire.delay(0.02, OK))
    seconds = ask(open_model(name)).custom_metadata["seconds"]
    assert 0.005 < seconds < time.monotonic() - server.requests[0].time - 0.01


def test_a_quota_that_never_lifts_stops_the_run(serve, name):
    server = serve(wire.per_minute(0.001))
    assert failure(open_model(name)).fatal
    assert len(server.requests) == MAX_IDLE_PAUSES + 1


def test_one_throttled_question_is_dropped_while_the_others_go_on(serve, monkeypatch):
    monkeypatch.setattr("vitrine.models.remote.MAX_IDLE_PAUSES", 100)
    server = serve(wire.per_minute(0.001))
    assert not failure(open_model("gemini-essai")).fatal
    assert len(server.requests) == MAX_PAUSES + 1


def test_retry_after_may_be_a_date(serve):
    later = {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}
    pytest.importorskip("openai")
    serve(replace(wire.error(429), headers=later))
    assert "dans 60 minutes" in str(failure(open_model("openai/essai")))


def test_a_fatal_error_is_raised_again_without_the_network(serve, name):
    server = serve(wire.bad_key(), OK)
    model = open_model(name)
    for error in failure(model), failure(model):
        assert error.fatal and "clé est refusée" in str(error)
    assert len(server.requests) == 1
    model.chat = True
    assert said(ask(model)) == "Douze."


def test_a_fatal_error_wakes_the_runs_that_wait(serve):
    server = serve(wire.per_minute(100), wire.per_day())
    model = open_model("gemini-essai")
    errors = together(*(asyncio.wait_for(reply_to(model), 20) for _ in range(2)))
    assert all("quota quotidien" in str(error) for error in errors)
    assert len(server.requests) == 2


def test_a_rejected_request_spoils_only_its_case(serve, name):
    serve(wire.error(400, f"Too long\n\x1b[31m {'x' * 175}{wire.KEY}"), OK)
    model = open_model(name)
    message = str(failure(model, Rejected))
    assert "Too long" in message and "\x1b" not in message and wire.KEY[:6] not in message
    assert said(ask(model)) == "Douze."


def test_a_refusal_of_everything_stops_the_run_whatever_its_words(serve, name):
    server = serve(wire.error(400, "Nein."))
    error = failure(open_model(name))
    assert error.fatal and "Nein." in str(error)
    assert [seen.question for seen in server.requests] == ["Combien ?", "Bonjour"]


TROUBLES = {
    "erreur en 200": wire.raw({"error": {"message": "Provider returned error"}}),
    "passerelle": wire.raw(b"<html>\xe9</html>", 502),
    "raccroché": wire.drop(),
    "tronqué": replace(OK, headers={"Content-Length": 9999}),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_passing_trouble_is_retried_and_told_once(serve, name, trouble):
    server, told = serve(TROUBLES[trouble], TROUBLES[trouble], OK), []
    assert said(ask(open_model(name, notify=told.append))) == "Douze."
    assert len(server.requests) == 3 and len(told) == 1


def test_a_slow_reply_times_out(serve, name):
    serve(wire.delay(30, OK))
    os.environ["VITRINE_TIMEOUT"] = "0,02"
    error = failure(open_model(name))
    assert "0.02 s" in str(error) and "VITRINE_TIMEOUT" in str(error) and not error.fatal


def test_a_closed_port_is_named(serve, name):
    serve(OK)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
    os.environ.update(GOOGLE_GEMINI_BASE_URL=url, OPENAI_BASE_URL=url)
    assert f"impossible de se connecter à {url}" in str(failure(open_model(name)))


def test_only_lost_calls_in_a_row_make_an_endpoint_dead(serve):
    server = serve(*[wire.error()] * 3, OK, wire.error())
    model = open_model("gemini-essai")
    assert not failure(model).fatal
    ask(model)
    fatal = [failure(model).fatal for _ in range(MAX_LOST_CALLS + 1)]
    assert fatal == [False] * (MAX_LOST_CALLS - 1) + [True, True]
    assert len(server.requests) == 4 + 3 * MAX_LOST_CALLS


def broken_call(gemini_args, openai_args):
    reply = wire.call("f")
    reply.gemini["candidates"][0]["content"]["parts"][0]["functionCall"]["args"] = gemini_args
    reply.openai["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = openai_args
    return reply


def test_a_malformed_reply_is_a_reply_with_an_error_code(serve, name):
    replies = [wire.text(""), broken_call("x", '{"a": '), broken_call([1], "[1]")]
    replies[0].gemini["candidates"] = []
    server = serve(*replies)
    model = open_model(name)
    for _ in replies:
        reply = ask(model)
        assert reply.error_code and not reply.get_function_calls()
        assert reply.custom_metadata["seconds"] > 0
    assert len(server.requests) == len(replies)
