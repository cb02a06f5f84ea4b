"""Input as models and people really send it, and input that must be refused."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..support.refusals import refused


def test_names_numbers_and_nulls_are_taken_in_any_usual_form(shared_session):
    run = shared_session.run(
        "answer = 6; print('x' * 5000)",
        timeoutSecs="30",
        maxOutputBytes="2048",
        resultVariable="answer",
        description=None,
        wait_secs=None,
        idempotency_key=17,
    )
    assert (run["result"], len(run["stdout"]) < 1024) == (6, True)
    log = shared_session.server.post(
        "/tools/execution_read_log", jobId=run["run_id"], startLine="1"
    )
    assert log["text"] == "x" * 5000 + "\n"
    saved = shared_session.server.http.get(
        f"{shared_session.path}/notebook", params={"download": "True"}
    )
    assert saved.headers["Content-Disposition"].startswith("attachment")


@pytest.mark.parametrize("language", ["py", "Python3", "PYTHON", "sh", "Bash", "shell"])
def test_a_language_has_several_names(shared_session, language):
    is_shell = "sh" in language.lower()
    run = shared_session.run("echo hi" if is_shell else "print('hi')", language=language)
    assert (run["stdout"], run["language"]) == ("hi\n", "shell" if is_shell else "python")


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "\ufeffif True:\r\n    print('hi')\r\n"),
        ("python", "```python\nprint('hi')\n```"),
        ("python", "\n```\r\nprint('hi')\r\n```\r\n"),
        ("python", "````py\nfence = '''\n```\n'''\nprint('hi')\n````"),
        ("python", "    print('hi')"),
        ("shell", "\ufeffif true; then\r\n  echo hi\r\nfi\r\n"),
        ("shell", "```bash\necho hi\n```\n"),
    ],
)
def test_code_may_have_a_bom_crlf_or_a_fence(shared_session, language, code):
    run = shared_session.run(code, language=language)
    assert (run["stdout"], run["error"]) == ("hi\n", None)


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_needs_no_content_type(shared_session, content_type, encoding):
    reply = shared_session.server.http.post(
        f"{shared_session.path}/runs",
        content='{"code": "\'é&a=%\'"}'.encode(encoding),
        headers={"Content-Type": content_type} if content_type else {},
    )
    assert reply.json()["result"] == "é&a=%"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "code: Field required"),
        ({"code": ["1"]}, "code: "),
        ({"code": "'\ud800'"}, "code: "),
        ({"code": "1", "timeout": 5}, "The nearest is 'timeout_secs'"),
        ({"code": "1", "x\ud800" * 9999: 5}, "no such argument"),
        ({"code": "1", "timeout_secs": "soon"}, "timeout_secs: "),
        ({"code": "1", "timeout_secs": -1}, "timeout_secs: "),
        ({"code": "1", "wait_secs": float("nan")}, "wait_secs: "),
        ({"code": "1", "max_output_bytes": 2**20 + 1}, "max_output_bytes: "),
        ({"code": "1", "result_variable": "a b"}, "result_variable: "),
        ({"code": "1", "language": "cobol"}, "language: "),
        ({"code": "1", "profile": "fast"}, "quick"),
        ({"code": "1", "cwd": "nowhere"}, "cwd: "),
    ],
)
def test_a_bad_argument_is_named_and_nothing_runs(shared_session, arguments, expected):
    server = shared_session.server
    before = server.get(shared_session.path)["run_count"]
    reply = server.http.post(f"{shared_session.path}/runs", content=json.dumps(arguments))
    assert expected in refused(reply, 400, "invalid_argument")
    assert server.get(shared_session.path)["run_count"] == before


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"language": "cobol"}, "python3"),
        ({"kernel_name": "missing"}, "kernel_name: "),
        ({"provider": "missing"}, "local"),
        ({"env": {"A=B": "c"}}, "env"),
        ({"name": " "}, "name: "),
    ],
)
def test_a_session_that_cannot_be_made_says_why(server, arguments, expected):
    assert expected in refused(
        server.http.post("/sessions", json=arguments), 400, "invalid_argument"
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'{"code": ', "not valid JSON"),
        (b'{"code": "\xff"}', "not valid JSON"),
        (b'["code"]', "not a JSON object"),
        (b'{"code": ' + b"[" * 10_000 + b"]" * 10_000 + b"}", "nested too deeply"),
        (b'{"code": "1", "wait_secs": ' + b"9" * 100_000 + b"}", "not valid JSON"),
    ],
    ids=["cut off", "not UTF-8", "a list", "deep", "a huge number"],
)
def test_a_malformed_body_is_refused_with_its_cause(shared_session, body, expected):
    reply = shared_session.server.http.post(f"{shared_session.path}/runs", content=body)
    assert expected in refused(reply, 400, "invalid_argument")


@pytest.mark.parametrize(("mebibytes", "expected"), [(1, "max_code_bytes"), (20, "body is over")])
def test_oversized_code_is_refused(shared_session, mebibytes, expected):
    reply = shared_session.server.http.post(
        f"{shared_session.path}/runs", json={"code": "#" * (mebibytes * 2**20 + 1)}
    )
    assert expected in refused(reply, 413, "too_large")


def test_an_expression_that_backtracks_for_ever_is_stopped_while_others_are_served(shared_session):
    server = shared_session.server
    run = shared_session.run(
        "text = 'a' * 200 + '!'; print(text); open('trap.txt', 'w').write(text)"
    )
    for path in ("/search?glob=trap.txt&", f"/runs/{run['run_id']}/log?"):
        with ThreadPoolExecutor() as pool:
            search = pool.submit(server.http.get, path + "pattern=^(a|aa)%2B$")
            assert shared_session.run("1")["result"] == 1
            assert "backtracks" in refused(search.result(), 400, "invalid_argument")


@pytest.mark.parametrize("pattern", ["(", "(" * 999, "((a{999}){999}){999}"])
def test_an_expression_that_cannot_be_compiled_is_refused(server, pattern):
    reply = server.http.get("/search", params={"pattern": pattern})
    assert refused(reply, 400, "invalid_argument").startswith("pattern: ")


def test_unknown_routes_and_things_are_refused_in_the_same_form(server):
    for path in ("/nonsense", "/sessions/none", "/sessions/none/runs", "/runs/none", "/files/none"):
        refused(server.http.get(path), 404, "not_found")
    refused(server.http.post("/tools/nonsense"), 404, "not_found")
    assert "GET" in refused(server.http.post("/info"), 405, "method_not_allowed")


def test_an_empty_string_leaves_an_optional_argument_out(shared_session):
    assert shared_session.run("6 * 7", profile="", cwd="", result_variable="")["result"] == 42


def test_a_wrong_token_is_named_as_the_cause(server):
    reply = server.http.post("/sessions", headers={"Authorization": "token wrong"})
    assert "token was refused" in refused(reply, 403, "forbidden")
