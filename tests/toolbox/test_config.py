import pytest

from jupyter_exec_agent.toolbox.config import read_servers

AS_EDITORS_SAVE_IT = """{
  // comments, and a comma too many
  "inputs": [],
  "servers": {
    "git": {"type": "stdio", "command": "uvx", "args": ["${workspaceFolder}", 8], "env": null},
    "off": {"command": "x", "disabled": true},
  },
}""".replace("\n", "\r\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "mcp.json").write_bytes(AS_EDITORS_SAVE_IT.encode(encoding))
    servers, problems = read_servers("mcp.json", tmp_path)
    assert ({name: server.args for name, server in servers.items()}, problems) == (
        {"git": [str(tmp_path), "8"]},
        [],
    )


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('{"command": "x" "args": []}', "line 3: Unexpected"),
        (
            '{"command": "x", "args": "s3cret"}',
            "line 3: server 'bad': args: Input should be a valid list",
        ),
        ('{"comand": "x"}', "line 3: server 'bad': it needs either a command or a url"),
        ('{"url": "${input:token}"}', "line 3: server 'bad': ${input:token} is not set"),
    ],
)
def test_a_mistake_is_reported_with_its_line(tmp_path, entry, expected):
    (tmp_path / "mcp.json").write_text(
        f'{{"mcpServers": {{\n"good": {{"command": "x"}},\n"bad": {entry}\n}}}}'
    )
    servers, [problem] = read_servers("mcp.json", tmp_path)
    assert expected in problem
    assert "s3cret" not in problem
    assert list(servers) == ([] if "Unexpected" in expected else ["good"])


def test_a_missing_file_is_reported_and_no_setting_is_not(tmp_path):
    assert read_servers("mcp.json", tmp_path) == (
        {},
        [f"{tmp_path}/mcp.json: No such file or directory"],
    )
    assert read_servers("", tmp_path) == read_servers({}, tmp_path) == ({}, [])
