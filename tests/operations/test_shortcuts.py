"""`execute_python` and `execute_code`, which find or create their own session."""

from concurrent.futures import ThreadPoolExecutor

from ..support.server import notices


def python(server, code, **arguments):
    return server.post("/tools/execute_python", code=code, **arguments)


def test_execute_python_keeps_variables_only_in_a_named_session(server):
    first = python(server, "x = 20\nprint('set')\nresult = {'x': x}", sessionId="by name")
    assert (first["output"], first["result"], first["error"]) == ("set\n", {"x": 20}, None)
    second = python(server, "x + 1", sessionId="by name")
    assert (second["output"], second["result"]) == ("21\n", None)
    python(server, "y = 1")
    for name in "xy":
        clean = python(server, name)
        assert clean["status"] == "failed"
        assert f"NameError: name '{name}' is not defined" in clean["error"]
        assert "fresh_kernel" not in notices(clean)
    assert server.get(f"/runs/{clean['run_id']}/outputs")["code"] == "y"

    server.call("DELETE", "/sessions/by name")
    assert "NameError" in python(server, "x", sessionId="by name")["error"]
    server.call("DELETE", "/sessions/by name")


def test_a_new_server_takes_its_first_calls_concurrently(start_server):
    server = start_server()
    with ThreadPoolExecutor(6) as pool:
        named = [
            pool.submit(python, server, "n = globals().get('n', 0) + 1; result = n", sessionId="a")
            for _ in range(3)
        ]
        clean = [
            pool.submit(python, server, f"assert 'm' not in dir(); result = m = {n}")
            for n in range(3)
        ]
    assert sorted(call.result()["result"] for call in named) == [1, 2, 3]
    assert [call.result()["result"] for call in clean] == [0, 1, 2]


def test_execute_code_starts_from_a_clean_shell_unless_named(server):
    def shell(code, **arguments):
        return server.post("/tools/execute_code", code=code, **arguments)

    setup, probe = "export A=1; f() { :; }; cd /usr", 'echo "$A $(type -t f) $PWD"; exit 3'
    shell(setup)
    clean = shell(probe)
    assert (clean["stdout"], clean["exit_code"]) == (f"  {server.workspace}\n", 3)
    shell(setup, session_id="a shell")
    assert shell(probe, session_id="a shell")["stdout"] == "1 function /usr\n"
    assert shell("6 * 7", language="Python3", session_id="a shell")["result"] == 42
    assert shell("sleep 99", timeout_secs="0.3")["status"] == "timeout"
    server.call("DELETE", "/sessions/a shell")
