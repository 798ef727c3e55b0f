"""`bench label`, against servers that fail as real ones do."""

import os
import shutil
import signal
import threading
import time
from pathlib import Path

import pytest
from llm_server import completion, failure, prompt_of, serving

import bench
from bench import InputError, RunError
from bench.labelling.replies import is_same_model
from bench.labelling.server import is_on_this_machine
from bench.runs import plugins
from support import chat_rows, own_task, read_csv, started, write, write_csv

TASK = """name = "own"
confirmed = ["accurate_votes"]
file = "t.csv"
labels = ["low", "high"]
[codebook]
low = "No sign of risk."
High = "Any sign of risk."
[labellers]
llm = { file = "llm.csv" }
"""


@pytest.fixture(autouse=True)
def task(monkeypatch, tmp_path):
    """Twenty documents with gold, of which the odd ones are high."""
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0)
    rows = [[f"d{i}", f"zqxtext {i} {('calm', 'alarmed')[i % 2]}", ("low", "high")[i % 2]] for i in range(20)]
    write_csv("t.csv", [["document", "text", "label"], *rows])
    return write("task.toml", TASK)


def sensible(request):
    return completion('{"label": "high"}' if "alarmed" in prompt_of(request) else '{"label": "low"}')


def label(server, **options):
    return bench.label("task.toml", "m", server=server.url, out="llm.csv", **options)


def test_the_votes_reach_a_run_and_the_same_command_asks_nothing_again(cli):
    with serving(sensible) as server:
        line = "label", "--task", "task.toml", "--model", "m", "--server", server.url, "--out", "llm.csv", "--json"
        counts = [
            [found[key] for key in ("asked", "answered", "abstained", "reused")]
            for found in (cli(*line, "--limit", 5).json, cli(*line).json, cli(*line).json)
        ]
        assert (counts, len(server.requests)) == ([[5, 5, 0, 0], [15, 20, 0, 5], [0, 20, 0, 20]], 20)
        assert bench.run("alone", "task.toml", seeds=0)["summary"][0]["score"] == 1
        write("task.toml", TASK.replace("No sign", "Not a sign"))
        assert cli(*line).json["asked"] == 20
    assert not list(Path().glob("*.bak"))


def test_a_request_has_the_schema_and_few_parameters_and_the_text_last():
    with serving(sensible) as server:
        label(server, jobs=1)
    first, second = server.requests[:2]
    assert first["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"] == ["low", "high"]
    assert not first.keys() & {"logprobs", "seed"}
    assert "- high: Any sign of risk." in prompt_of(first)
    assert prompt_of(first).removesuffix("0 calm") == prompt_of(second).removesuffix("1 alarmed")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (completion("It may be low, or high."), "unreadable"),
        (completion('{"label": "medium"}'), "unreadable"),
        (completion("", "length"), "out of answer tokens"),
        (completion("<think>It is low, or", "length"), "out of answer tokens"),
        (completion("low", "length"), "out of answer tokens"),
        (completion([{"type": "refusal", "refusal": "No."}]), "refused"),
        (failure(400, "Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)"), "text too long"),
        (completion(None, reasoning_content="high"), "empty answer"),
        (completion(None, refusal="I cannot help."), "refused"),
        (completion("", "content_filter"), "refused"),
        (failure(400, "Filtered.", code="content_filter"), "refused"),
        (failure(400, "The request exceeds the available context size."), "text too long"),
        (failure(400, "The maximum context length is 4096. Lower max_tokens."), "text too long"),
    ],
)
def test_an_abstention_is_counted_by_cause_and_shown_by_gold_label(reply, cause):
    with serving(lambda request: reply if "alarmed" in prompt_of(request) else sensible(request)) as server:
        assert label(server)["abstentions"] == {cause: 10}
        assert bench.check_data("task.toml")["abstentions"] == {
            "llm": {"low": {"units": 10, "without": 0}, "high": {"units": 10, "without": 10}}
        }
        server.answer = sensible
        assert [label(server)["asked"], label(server, force=True)["asked"], label(server)["abstained"]] == [0, 10, 0]


@pytest.mark.parametrize(("words", "counted", "votes"), [(3000, 3300, 1), (3000, 1000, 0), (4200, 4096, 0), (5, 3, 1)])
def test_a_server_that_drops_the_start_of_a_prompt_gives_no_vote(words, counted, votes):
    write_csv("t.csv", [["document", "text"], ["d", "word " * words]])
    with serving(lambda _: completion("low", tokens=counted)) as server:
        assert label(server)["answered"] == votes


@pytest.mark.parametrize("window", [512, 3000, 4096])
@pytest.mark.parametrize("kept", [lambda window: window, lambda window: window // 2 + 2], ids=["all", "half"])
def test_a_cut_prompt_is_told_from_one_that_just_fits_in_any_script(window, kept):
    """This server has a token for each character."""

    def answer(request):
        size = len(prompt_of(request))
        return completion("low", tokens=size if size <= window else kept(window))

    write_csv("t.csv", [["document", "text"], ["d", "x"]])
    frame = len(bench.label("task.toml", "m", dry_run=True)["prompt"]) - 1
    sizes = [window // 2 + 2, window - 1, window, window + 40, 3 * window]
    texts = [(words * size)[: size - frame - 1] + "." for words in ("a walk ", "погода ", "散步喝茶") for size in sizes]
    write_csv("t.csv", [["document", "text"], *enumerate(texts)])
    with serving(answer) as server:
        label(server)
    assert [row["abstention"] for row in read_csv("llm.csv")] == ["", "", "", "text too long", "text too long"] * 3


FAILURES = [
    (failure(500), "server error"),
    (failure(429), "server error"),
    (failure(400, "Flagged.", code="invalid_prompt"), "request rejected"),
    (failure(400, "Cannot take: I have a temperature."), "request rejected"),
    (failure(403, "Moderated."), "request rejected"),
    (failure(400, "Could not finish because max_tokens or the output limit was reached."), "server error"),
    ((200, failure(502)[1]), "server error"),
    ((200, {"choices": []}), "server error"),
    (completion("low", tokens=float("inf")), "server error"),
    (completion('{"label": "h', "error"), "server error"),
    (completion("low", "abort"), "server error"),
]


@pytest.mark.parametrize(("reply", "cause"), FAILURES)
def test_one_failing_text_blocks_nothing_and_is_asked_again(reply, cause):
    with serving(lambda request: reply if "zqxtext 0 " in prompt_of(request) else sensible(request)) as server:
        result = label(server, jobs=1, limit=10)
        assert [result[key] for key in ("answered", "abstained", "failures", "failed")] == [9, 0, 1, False]
        assert server.requests[-1].keys() >= {"response_format", "temperature", "max_tokens"}
        assert [read_csv("llm.csv")[0][key] for key in ("vote", "abstention")] == ["", cause]
        assert label(server, limit=10)["failures"] == 1
        server.answer = sensible
        result = label(server, limit=10)
    assert (result["asked"], result["answered"]) == (1, 10)


def test_a_row_of_failing_texts_is_no_outage():
    def answer(request):
        return failure(500) if "zqx" in prompt_of(request) and "19" not in prompt_of(request) else sensible(request)

    with serving(answer) as server:
        assert [label(server, jobs=jobs)["answered"] for jobs in (1, 8)] == [1, 1]


def test_a_text_that_times_out_blocks_nothing():
    release = threading.Event()
    with serving(
        lambda request: ("3 alarmed" in prompt_of(request) and release.wait(30), sensible(request))[1]
    ) as server:
        assert label(server, limit=5, timeout=0.7)["abstentions"] == {"timed out": 1}
        release.set()


def test_a_run_with_no_vote_fails(cli):
    with serving(lambda request: failure(500) if "zqx" in prompt_of(request) else sensible(request)) as server:
        with pytest.raises(RunError, match="Every document failed"):
            label(server, limit=2)
        assert not Path("llm.csv").exists()
        server.answer = lambda _: completion("Who knows?")
        assert cli("label", "--task=task.toml", "--model=m", f"--server={server.url}", "--out=llm.csv").status == 1


@pytest.mark.parametrize("refusal", [failure(400, "Unsupported."), failure(422), failure(500, "Bad JSON schema.")])
def test_a_refused_schema_is_dropped_whatever_the_words(refusal):
    with serving(lambda request: refusal if "response_format" in request else sensible(request)) as server:
        assert label(server)["answered"] == 20
    assert all(request["temperature"] == 0 for request in server.requests)


def test_content_in_parts_is_read_without_the_reasoning():
    parts = [{"type": "reasoning", "text": "low"}, *({"type": "text", "text": t} for t in ('{"label": ', '"high"}'))]
    with serving(lambda _: completion(parts)) as server:
        label(server)
    assert [row["vote"] for row in read_csv("llm.csv")] == ["high"] * 20


def test_another_models_answers_are_not_kept():
    with serving(lambda _: completion("high", model="other-1b")) as server:
        with pytest.raises(RunError, match=r"other-1b.*--answers-as.*0 answers"):
            label(server)
        assert not Path("llm.csv").exists()
        assert label(server, answers_as="other-1b")["answered"] == 20
        server.answer = lambda _: completion("low", model="m-2025-01-31")
        assert label(server)["asked"] == 20


@pytest.mark.parametrize(
    ("asked", "served", "same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("openai/gpt-4", "gpt-4-0613", True),
        ("llama3", "llama3:latest", True),
        ("llama3", "meta-llama/Meta-Llama-3-8B-Instruct", True),
        ("qwen2.5:7b", "/large/Qwen2.5-7B-Instruct-Q4_K_M.gguf", True),
        ("org/model-7b", "org/model-7b@main", True),
        ("mistral-small-latest", "mistral-small-2506", True),
        ("gpt-4o", "gpt-4o-mini-2024-07-18", False),
        ("gpt-4", "gpt-4o", False),
        ("gpt-4", "gpt-4.1", False),
        ("sonnet-4", "sonnet-4-5-20250929", False),
        ("org/llama-3-70b", "org/llama-3-8b", False),
        ("qwen-7b", "qwen-1.7b", False),
        ("m", "mistral", False),
    ],
)
def test_a_longer_name_of_a_model_is_told_from_another_model(asked, served, same):
    assert is_same_model(asked, served) == is_same_model(served, asked) == same


def test_the_answers_that_release_3_kept_are_reused_but_for_its_hidden_failures():
    """0.3.0 wrote these of the first six documents: three votes, a refusal, an error inside a 200, and parts."""
    shutil.copytree(Path(__file__).with_name("answers_of_0_3_0"), "cache/answers")
    with serving(sensible) as server:
        assert [label(server, limit=6, jobs=1)["asked"] for _ in range(2)] == [2, 0]
        assert [prompt_of(request).split()[-2] for request in server.requests] == ["4", "5"]
        assert [row["vote"] for row in read_csv("llm.csv")] == ["high", "high", "high", "", "low", "high"]
        assert [label(server, limit=6, force=force)["answered"] for force in (True, False)] == [6, 6]
        assert bench.label(own_task(), "m", server=server.url, out="codes.csv", limit=2)["asked"] == 0
    assert [row["codes"] for row in read_csv("codes.csv")] == ["plan", "plan"]


@pytest.mark.parametrize(
    "wording",
    ["{codebok}\n{text}", "{codebook}\n{ txt }", "{labels}\n{text}", " \n", "{ codebook }", "{codebook} {{ Text }}"],
)
def test_a_placeholder_that_nothing_fills_is_refused(wording):
    with pytest.raises(InputError, match="--prompt"):
        bench.label("task.toml", "m", prompt=write("p.txt", wording), dry_run=True)


def test_a_placeholder_inside_json_is_filled():
    prompt = bench.label("task.toml", "m", prompt=write("p.txt", '{codebook}\n{"post": {text}}'), dry_run=True)[
        "prompt"
    ]
    assert prompt == '- low: No sign of risk.\n- high: Any sign of risk.\n{"post": zqxtext 0 calm}'


def test_a_final_failure_keeps_the_answers_that_were_in_flight():
    def answer(request):
        return failure(401) if "zqxtext 0 " in prompt_of(request) else time.sleep(0.5) or sensible(request)

    with serving(lambda request: time.sleep(0.2) or answer(request)) as server:
        with pytest.raises(RunError, match="refuses the key"):
            label(server, jobs=4)
        answered, server.answer = len(server.requests) - 1, sensible
        assert label(server)["reused"] == answered > 0


def test_a_busy_server_is_waited_for():
    with serving(lambda request: failure(429) if len(server.requests) < 10 else sensible(request)) as server:
        assert label(server, limit=1)["answered"] == 1


def test_a_parameter_that_a_server_names_is_dropped_once(capsys):
    def answer(request):
        refused = [name for name in ("temperature", "max_tokens", "response_format") if name in request]
        return failure(400, f"Unsupported parameter: '{refused[0]}'.") if refused else sensible(request)

    with serving(answer) as server:
        assert label(server)["answered"] == 20
    assert capsys.readouterr().err.count("`temperature`") == 1
    assert "max_completion_tokens" in server.requests[-1]


@pytest.mark.parametrize("status", [408, 429, 503])
def test_a_passing_failure_is_retried(status):
    with serving(lambda request: sensible(request) if len(server.requests) % 2 == 0 else failure(status)) as server:
        assert label(server, jobs=1, limit=3)["answered"] == 3


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (failure(429, "zqxtext", code="insufficient_quota"), "out of quota"),
        (failure(401, "Wrong key zqxkey."), "refuses the key"),
        (failure(404), "no such model"),
        (failure(400, "zqxtext is bad"), "status 400"),
        (failure(500), "status 500"),
        ((200, {"page": "zqxtext"}), "no chat completion"),
    ],
)
def test_a_final_failure_keeps_the_answers_and_shows_no_text_or_key(reply, message, monkeypatch, capsys):
    monkeypatch.setenv("BENCH_LLM_KEY", "zqxkey")
    with serving(lambda request: sensible(request) if len(server.requests) <= 7 else reply) as server:
        with pytest.raises(RunError, match=f"{message}.*7 answers") as failed:
            label(server, jobs=1)
        server.answer = sensible
        assert label(server)["reused"] == 7
    assert server.headers[0]["authorization"] == "Bearer zqxkey"
    kept = "".join(path.read_text() for path in [Path("llm.csv"), *Path("cache").rglob("*")] if path.is_file())
    assert "zqx" not in kept + str(failed.value) + "".join(capsys.readouterr())


def test_a_server_that_is_slow_or_drops_the_connection_is_named():
    with serving(lambda request: time.sleep(0.5) or sensible(request)) as server:
        with pytest.raises(RunError, match="no answer within"):
            label(server, timeout=0.05)
        server.verify_request = lambda *_: False
        with pytest.raises(RunError, match="cannot be reached"):
            label(server)


def test_text_and_keys_go_nowhere_else(monkeypatch):
    with serving(sensible) as other, serving(sensible) as server:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY", "all_proxy", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID"):
            monkeypatch.setenv(name, "zqxsecret")
        assert label(server, limit=2)["answered"] == 2
        server.answer = lambda _: failure(307, headers={"Location": f"{other.url}/chat/completions"})
        with pytest.raises(RunError, match="redirect"):
            label(server)
    assert not other.requests
    assert "zqxsecret" not in str(server.headers)


def test_a_server_elsewhere_needs_consent():
    assert all(map(is_on_this_machine, ["http://localhost:1/v1", "http://127.0.0.2/v1", "http://[::1]:1/v1"]))
    assert not any(map(is_on_this_machine, ["http://localhost.invalid/v1", "https://127.0.0.1.invalid/v1"]))
    for server, message in (("https://llm.invalid/v1", "--allow-remote"), ("http://localhost@llm.invalid", "address")):
        with pytest.raises(InputError, match=message):
            bench.label("task.toml", "m", server=server, dry_run=True)
    with pytest.raises(InputError, match="--allow-remote"):
        bench.label("task.toml", "big:120b-cloud", server="http://localhost:1/v1", dry_run=True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_loses_only_the_requests_in_flight(stop):
    held, release = threading.Semaphore(0), threading.Event()

    def answer(request):
        if int(prompt_of(request).split()[-2]) >= 9:
            held.release()
            release.wait(60)
        return sensible(request)

    with serving(answer) as server:
        line = "label", "--task=task.toml", "--model=m", f"--server={server.url}", "--out=llm.csv", "--jobs=2"
        process = started("label", *line)
        assert held.acquire(timeout=60) & held.acquire(timeout=60)
        os.kill(process.pid, stop)
        process.join(30)
        assert process.exitcode in (130, -signal.SIGKILL)
        release.set()
        assert label(server)["reused"] == 9


def test_a_segment_is_shown_with_earlier_turns_and_no_gold():
    def prompts(rows):
        with serving(lambda _: completion('{"codes": ["plan", "ideation"]}')) as server:
            bench.label(own_task(rows), f"m{len(rows)}", server=server.url, out="codes.csv", jobs=1, context=1)
        assert server.requests[0]["response_format"]["json_schema"]["schema"]["properties"]["codes"]["maxItems"] == 2
        return list(map(prompt_of, server.requests))

    rows = [["document", "role", "text", "codes", "label"], ["a", "client", "One.", "plan", "higher"]]
    rows += [["a", "counsellor", "Two.", "", "higher"], ["a", "client", "Three.", "none", "higher"]]
    asked = prompts(rows)
    assert asked[1].endswith("only:\ncounsellor: Two.\n\nTurn to code:\nclient: Three.")
    assert [(row["segment"], row["codes"]) for row in read_csv("codes.csv")] == [(n, "ideation;plan") for n in "02"]
    assert asked == prompts([rows[0], *([*row[:3], "", ""] for row in rows[1:]), ["a", "counsellor", "Four.", "", ""]])
    assert "exactly one" in bench.label(own_task(chat_rows()), "m", on="label", dry_run=True)["prompt"]


def test_a_dry_run_shows_the_users_wording_and_a_text_stays_text():
    write_csv("t.csv", [["document", "text"], ["=a", "I wrote {codebook}."], ["b", "I wrote {codebook}."]])
    found = bench.label("task.toml", "m", prompt=write("p.txt", "Rate {this}.\n{codebook}"), dry_run=True)
    assert found["prompt"] == "Rate {this}.\n- low: No sign of risk.\n- high: Any sign of risk.\n\nI wrote {codebook}."
    assert found["requests"] == 1
    with serving(sensible) as server:
        label(server)
    assert read_csv("llm.csv")[0]["document"] == "'=a"
    assert bench.check_data("task.toml")["labellers"]["llm"]["coverage"] == 1


def test_a_foreign_file_and_a_wrong_codebook_are_refused_before_any_request():
    write("llm.csv", "document,vote\nd0,low\n")
    with serving(sensible) as server:
        with pytest.raises(InputError, match="--overwrite"):
            label(server)
        write("task.toml", TASK.replace("High =", "hihg ="))
        with pytest.raises(InputError, match="Did you mean 'high'"):
            label(server)
    assert not server.requests


def test_each_task_with_votes_or_codes_describes_all_its_answers():
    for task in (found() for found in plugins.registry(bench.Task).classes.values()):
        if task.labellers or task.schema.segment_heads:
            assert task.codebook.keys() == {*task.schema.labels, *task.schema.segment_classes}, task.name
