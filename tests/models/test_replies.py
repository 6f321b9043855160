"""Le tri des réponses connues, et les variantes du format d'OpenAI."""

import json
import tomllib
from pathlib import Path

import httpx2
import pytest

from tests import loopback as wire
from tests.models.calls import ask, converse, request, said, step
from vitrine.models import CachedModel, open_model
from vitrine.models.errors import Doubtful, Rejected, Throttled, Transient, Unreached, sort_reply

KNOWN = tomllib.loads(Path(__file__).with_name("replies.toml").read_text("utf-8"))["replies"]
SORTS = {
    "answer": type(None),
    "model": Rejected,
    "request": Doubtful,
    "outage": Transient,
    "quota": Throttled,
    "setup": Unreached,
}


def test_every_known_reply_is_sorted():
    for row in KNOWN:
        body = row.get("body", json.dumps({"error": {"message": row.get("message")}}))
        failure = sort_reply(httpx2.Response(row["status"], text=body), "m", "http://ici", "LA_CLÉ")
        assert type(failure) is SORTS[row["sort"]], row
        assert row.get("says", "") in repr(failure).replace("\\", ""), row
        if row["sort"] == "setup":
            assert failure.fatal and row.get("message", "") in str(failure), row


@pytest.fixture
def model():
    pytest.importorskip("openai")
    return lambda: open_model("openai/essai")


def variant(reply, finish="stop", **message):
    reply.openai["choices"][0]["finish_reason"] = finish
    reply.openai["choices"][0]["message"].update(message)
    return reply


def test_chunks_finish_reasons_and_reasoning_tokens(serve, model):
    chunks = [{"type": "thinking", "thinking": [{"type": "text", "text": "181"}]}]
    chunks += [{"type": "text", "text": "Dou"}, {"type": "text", "text": "ze."}]
    odd = variant(wire.text(""), "eos", content=chunks)
    odd.openai["usage"]["completion_tokens_details"] = {"reasoning_tokens": 3}
    serve(odd, variant(wire.text("Dou"), "model_length"))
    reply = ask(remote := model())
    assert (said(reply), reply.finish_reason.name) == ("Douze.", "STOP")
    usage = reply.usage_metadata
    assert (usage.candidates_token_count, usage.thoughts_token_count) == (2, 3)
    assert ask(remote).finish_reason.name == "MAX_TOKENS"


def test_reasoning_goes_back_to_the_server_that_gave_it_even_from_the_cache(serve, model):
    look = variant(wire.call("chercher"), reasoning_content="Voyons.")
    look.openai["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = {"ville": "Y"}
    server = serve(look, wire.per_day(), wire.text("Douze."))
    with pytest.raises(Unreached):
        converse(CachedModel(model(), "cache"))
    assert converse(CachedModel(model(), "cache")) == "Douze."
    *_, asked, _ = server.requests[2].body["messages"]
    assert asked["reasoning_content"] == "Voyons." and "content" not in asked
    assert server.requests[2].results == [{"ville": "Y"}]


def test_a_server_that_wants_reasoning_on_an_example_gets_an_empty_one(serve, model):
    def deepseek(seen):
        wanted = wire.error(400, "The `reasoning_content` must be passed back to the API.")
        return wire.text("Douze.") if "reasoning_content" in seen.body["messages"][1] else wanted

    server, remote = serve(deepseek), model()
    sent = request("Où ?", step("model", {"text": "Ici."}), step("user", {"text": "Combien ?"}))
    assert [said(ask(remote, sent)) for _ in range(2)] == ["Douze."] * 2
    assert len(server.requests) == 3
