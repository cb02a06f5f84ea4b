"""A job is cheap to follow: `since` gives only what is new, and its end does not go unnoticed."""

import re

import pytest

from ..api.mcp_client import call, call_tools, text_of
from ..support.replies import notice
from ..support.runs import Gate, refusal, result
from ..support.server import notices, wait_for

IMAGE = "from PIL import Image; display(Image.new('RGB', ({}, 1)))\n".format


def polls(session, *steps):
    """A reply for each step of a job, each with `since`. Each step must end in a print."""
    gates = [Gate(session.server) for _ in steps]
    job = session.job(
        "".join(f"{step}\n{gate.code}" for step, gate in zip(steps, gates, strict=True))
    )
    path, cursor = f"/runs/{job['run_id']}", job["cursor"]
    for step, gate in zip(steps, gates, strict=True):
        last_words = re.findall(r"\w+(?=')", step.replace("end=''", ""))[-1]
        wait_for(lambda step=step, words=last_words: has_output(session, path, step, words))
        reply = session.server.get(path, since=cursor)
        cursor = reply["cursor"]
        gate.open()
        yield reply
    yield session.server.get(path, since=cursor, wait_secs=60)


def has_output(session, path, step, last_words):
    reply = session.server.get(path)
    sizes = [file["summary"] for file in reply["attachments"]]
    images = all(f"PNG image, {width}x1" in sizes for width in re.findall(r"\((\d+), 1\)", step))
    return images and reply["last_line"].endswith(last_words)


def test_each_poll_has_only_what_came_since_the_last(session):
    replies = polls(
        session,
        IMAGE(1) + "print('one')",
        "import sys; print('café', file=sys.stderr, flush=True); print('two', end='')",
        IMAGE(2) + "print('three')",
    )
    assert [
        (reply["stdout"], reply["stderr"], [file["summary"] for file in reply["attachments"]])
        for reply in replies
    ] == [
        ("one\n", "", ["PNG image, 1x1"]),
        ("two", "café\n", []),
        ("three\n", "", ["PNG image, 2x1"]),
        ("", "", []),
    ]


def test_text_that_was_redrawn_or_cleared_comes_again_from_there(session):
    replies = polls(
        session,
        "print('start'); print('at 10', end='')",
        "print('\\rat 90')",
        "from IPython.display import clear_output; clear_output(); print('a much longer text')",
    )
    texts = [reply["stdout"] for reply in replies]
    assert texts == ["start\nat 10", "at 90\n", "a much longer text\n", ""]


def test_a_long_new_part_is_cut_at_its_own_line_of_the_log(session):
    numbers = "for n in range({}, {}): print(n)\nprint('{}')".format
    _, second, _ = polls(session, numbers(1, 5000, "half"), numbers(5001, 10000, "end"))
    before, line = re.search(r"(\d+)\n\[… .* from line (\d+);", second["stdout"]).groups()
    assert (second["stdout"][:5], int(line)) == ("5001\n", int(before) + 1)


def test_a_model_is_given_the_call_and_gets_each_image_once(server, session):
    gate = Gate(server)
    job_id = session.job(f"{IMAGE(3)}print('one')\n{gate.code}print('two')")["run_id"]
    wait_for(lambda: has_output(session, f"/runs/{job_id}", IMAGE(3), "one"))
    (first,) = call_tools(server, [call("execution_job_result", job_id=job_id)])
    since = re.search(r'since="(.+?)"', text_of(first))[1]
    gate.open()
    (last,) = call_tools(
        server, [call("execution_job_result", job_id=job_id, since=since, wait_secs=60)]
    )
    assert (len(first["content"]), len(last["content"])) == (2, 1)
    assert text_of(last).splitlines()[1:4] == ["stdout:", "two", "changes:"]


def test_a_cursor_of_another_run_or_of_none_is_refused(server, session):
    run = session.run("print(1)")
    other_tag = f"{(int(run['cursor'][:3], 16) + 1) % 4096:03x}"
    for cursor in (other_tag + run["cursor"][3:], "12"):
        found = refusal(
            server, "POST", "/tools/execution_job_result", job_id=run["run_id"], since=cursor
        )
        assert found["code"] == "invalid_argument"


def ended(session, job):
    return session.server.get(f"/runs/{job['run_id']}/status", wait_secs=60)


def test_a_job_that_failed_unwatched_is_told_once_with_its_error(server, session):
    job = session.job("{}['price']", description="Total the prices")
    assert ended(session, job)["error"]["message"] == "'price'"
    (status,) = call_tools(server, [call("execution_job_status", job_id=job["run_id"])])
    assert "KeyError: 'price'" in text_of(status)
    message = notice(session.run("pass"), "job_ended")
    assert (job["run_id"] in message, "KeyError: 'price'" in message) == (True, True)
    assert notices(session.run("1")) == []


@pytest.mark.parametrize(("peek", "expected"), [(False, []), (True, ["job_ended"])])
def test_only_the_agents_fetch_of_the_final_result_counts(server, session, peek, expected):
    gate = Gate(server)
    job = session.run(gate.code, wait_secs=0)
    assert not result(server, job, 0)["terminal"]
    gate.open()
    assert server.get(f"/runs/{job['run_id']}", wait_secs=60, peek=peek)["terminal"]
    assert notices(session.run("pass")) == expected
    job = session.job(Gate(server).code)
    server.post(f"/runs/{job['run_id']}/cancel", peek=peek)
    assert notices(session.run("1")) == expected


def test_a_job_that_a_restart_ended_is_told_and_a_fetched_one_is_not(start_server):
    server = start_server()
    lost, fetched = server.session(), server.session()
    result(server, fetched.job("pass"))
    lost.job(Gate(server).code)
    server.stop()
    server.start()
    assert sorted(notices(lost.run("1"))) == ["fresh_kernel", "job_ended"]
    assert notices(fetched.run("1")) == ["fresh_kernel"]
