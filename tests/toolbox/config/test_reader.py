"""The setting `mcp_servers` is read as each editor writes it."""

import json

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


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Saves a document in the project and reads it, with HOME and KEY set."""
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("KEY", "k")

    def save_and_read(document, name="mcp.json"):
        (tmp_path / name).write_text(json.dumps(document))
        servers, problems = read_servers(name, tmp_path)
        assert problems == []
        return servers

    return save_and_read


def test_an_escaped_emoji_is_one_character(read):
    servers = read({"mcpServers": {"a😀": {"command": "x", "env": {"MOOD": "😀 \ud83d"}}}})
    assert servers["a😀"].env == {"MOOD": "😀 \ufffd"}


def test_paths_and_variables_are_expanded_as_in_vs_code_and_cursor(read, tmp_path):
    entry = {
        "command": "~/bin/x",
        "args": [
            "~",
            "~/data",
            "~root",
            "a~/b",
            "${userHome}${/}${workspaceFolderBasename}",
            "$KEY",
        ],
        "cwd": "~/work",
        "env": {"DEBUG": True, "PORT": 80},
        "description": "Costs ${price}",
    }
    server = read({"mcp": {"servers": {"maker/tool": entry}}})["maker-tool"]
    assert (server.command, server.cwd) == ("/home/me/bin/x", "/home/me/work")
    own = f"/home/me/{tmp_path.name}"
    assert server.args == ["/home/me", "/home/me/data", "~root", "a~/b", own, "$KEY"]
    assert server.env == {"DEBUG": "true", "PORT": "80"}


def test_a_command_line_is_split_unless_it_is_a_path(read, tmp_path):
    (tmp_path / "my tool").touch()
    servers = read({"line": {"command": "npx -y 'a b'"}, "path": {"command": "./my tool"}})
    assert [[s.command, *s.args] for s in servers.values()] == [["npx", "-y", "a b"], ["./my tool"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_env_file_gives_variables_that_env_overrides(read, tmp_path, encoding):
    lines = ["A=1", "# a comment", 'export B="two words"', "C=pa${KEY}é", "D=file"]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode(encoding))
    servers = read({"a": {"command": "x", "envFile": ".env", "env": {"D": "env"}}})
    assert servers["a"].env == {"A": "1", "B": "two words", "C": "pa${KEY}é", "D": "env"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gone.env", "No such file"), ("open/a.env", "could change"), ("open/link", "could change")],
)
def test_an_env_file_that_is_missing_or_that_code_can_write_is_refused(tmp_path, name, expected):
    (tmp_path / "open").mkdir()
    (tmp_path / "open/link").symlink_to(tmp_path / "real.env")
    (tmp_path / "real.env").touch()
    (tmp_path / "open/a.env").touch()
    setting = {"a": {"command": "x", "envFile": name}}
    servers, [problem] = read_servers(setting, tmp_path, [tmp_path / "open"])
    assert (servers, expected in problem) == ({}, True)


def test_geminis_settings_are_understood(read):
    local = {"command": "x", "env": {"A": "$KEY", "B": "$UNSET_NAME"}, "excludeTools": ["drop"]}
    web = {"httpUrl": "http://a/mcp", "url": "http://a/sse", "includeTools": ["get"]}
    document = {
        "theme": "dark",
        "mcp": {"allowed": ["local", "web", "off"], "excluded": ["off"]},
        "mcpServers": {"local": local, "web": web, "off": local, "other": local},
    }
    servers = read(document, "settings.json")
    assert list(servers) == ["local", "web"]
    assert servers["local"].env == {"A": "k", "B": "$UNSET_NAME"}
    assert servers["web"].url == "http://a/mcp"
    offered = [[t for t in ("get", "put", "drop") if s.offers(t)] for s in servers.values()]
    assert offered == [["get", "put"], ["get"]]


def test_claudes_file_gives_the_users_servers_and_this_projects(read, tmp_path):
    projects = {
        str(tmp_path): {"mcpServers": {"ours": {"command": "x"}}, "disabledMcpServers": ["off"]},
        "/elsewhere": {"mcpServers": {"theirs": {"command": "x"}}},
    }
    everywhere = {"user": {"type": "http", "url": "http://a/mcp"}, "off": {"command": "x"}}
    assert list(read({"mcpServers": everywhere, "projects": projects})) == ["user", "ours"]
