"""Each rule against its trigger, and against correct code and other failures that resemble it."""

import contextlib
import os
import sqlite3
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.sessions.hints.evidence import Code, Context, Disk, Evidence
from jupyter_exec_agent.sessions.hints.rules import RULES, hints

CANNOT_OPEN = "OperationalError: unable to open database file"
READ_ONLY = "OperationalError: attempt to write a readonly database"
NO_REPOSITORY = "fatal: not a git repository (or any of the parent directories): .git"
NO_IDENTITY = "*** Please tell me who you are."
NO_NAME = "URLError: <urlopen error [Errno -2] Name or service not known>"
SAVED = ".execution_artifacts/s/run-1/fit.pkl"
KEEP_OUT = "OUT = Path(os.environ['EXEC_OUTPUT_DIR'])"
UNITTEST = "class New(unittest.TestCase): ...\nunittest.main()"
SYNTAX = "SyntaxError: invalid syntax"
UNCONFINED = {"is_confined": False, "ignores_chown": False}


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """A project that is a repository, with databases in it and a home folder around it."""
    home = tmp_path_factory.mktemp("home").resolve()
    project = home / "project"
    workspace = project / "workspace"
    for folder in (".git", "data", "workspace/home", "workspace/repo/.git", "workspace/open"):
        (project / folder).mkdir(parents=True)
    (workspace / ".gitignore").write_text("*")
    (workspace / "locked").mkdir(mode=0o555)
    for name in ("my data.csv", "data.csv", ".aws", "both.txt", "project/workspace/home/both.txt"):
        (home / name).touch()
    wal = ("data/wal.db", "data/live.db", "data/left.db", "workspace/own.db", ".git/secret.db")
    for name in (*wal, "data/plain.db", "top.db"):
        with contextlib.closing(sqlite3.connect(project / name)) as database:
            mode = "wal" if name in wal else "delete"
            database.executescript(f"pragma journal_mode={mode}; create table t(x)")
    for name in ("live.db-shm", "live.db-wal", "left.db-wal"):
        (project / "data" / name).write_text("x")
    (workspace / "query.py").write_text("sqlite3.connect('../data/wal.db')")
    (workspace / SAVED).parent.mkdir(parents=True)
    (workspace / SAVED).with_name("late.csv").touch()
    (project / "tools").mkdir()
    for name in (
        "data/x.csv",
        "cleaning.py",
        "tools/helper.py",
        ".git/key.pem",
        f"workspace/{SAVED}",
    ):
        (project / name).touch()
    os.mkfifo(workspace / "pipe.db")

    def access(path):
        if path.is_relative_to(project / ".git") or not path.is_relative_to(project):
            return None
        return "write" if path.is_relative_to(workspace) else "read"

    return Context(
        is_local=True,
        is_confined=True,
        grants_only=False,
        has_network=True,
        is_root=True,
        ignores_chown=True,
        project=project,
        workspace=workspace,
        cwd=workspace,
        session_home=workspace / "home",
        real_home=home,
        withheld=lambda: {"AWS_PROFILE", "API_KEY", "https_proxy", "PIP_INDEX_URL"},
        access=access,
        disk=Disk(),
    )


def case(code, errors="", earlier=(), is_denied=False, line="", **changes):
    """Code that starts with `$ ` is shell code. A run without errors has completed.

    `line` is the line of code that failed, by default the last.
    """

    def evidence(context):
        def parse(text):
            return Code(text.removeprefix("$ "), "shell" if text.startswith("$ ") else "python")

        text = errors.replace("HOME/", f"{context.session_home}/")
        text = text.replace("PROJECT/", f"{context.project}/")
        status = "failed" if errors else "completed"
        past = tuple(map(parse, earlier))
        traceback = f"  Cell 1, line 1\n    {line or code.rpartition(chr(10))[2]}" if errors else ""
        changed = replace(context, **changes)
        return Evidence(parse(code), past, status, text, traceback, is_denied, changed, (SAVED,))

    evidence.__name__ = code[:70]
    return evidence


def not_found(path):
    return f"FileNotFoundError: [Errno 2] No such file or directory: '{path}'"


def no_module(name):
    return f"ModuleNotFoundError: No module named '{name}'"


TRIGGERS = {
    "markdown": [("fences", case("```bash\nls\n```\n```python\n1\n```", SYNTAX))],
    "shell_as_python": [
        ("shell", case("#!/bin/bash\nfor a in b; do c; done", SYNTAX)),
        ("shell", case("import os\npip install x", SYNTAX)),
        ("shell", case("python train.py --fast", SYNTAX)),
    ],
    "python_as_shell": [
        ("python", case("$ import os\nprint(1)", "line 1: import: command not found")),
        ("python", case("$ print(1)", "line 1: syntax error near unexpected token `1'")),
    ],
    "no_file_variable": [
        ("Path.cwd()", case("Path(__file__)", "NameError: name '__file__' is not defined")),
    ],
    "no_arguments": [
        (
            "sys.argv",
            case(
                "if len(sys.argv) < 2:\n    print(1)\n    exit(1)", "SystemExit: 1", line="exit(1)"
            ),
        ),
        (
            "sys.argv",
            case("parse_args()", "script.py: error: the following arguments are required"),
        ),
        ("sys.argv", case("open(sys.argv[1])", "IndexError: list index out of range")),
    ],
    "spawned_worker": [("fork", case("pool.map(f, a)", "PicklingError: f is defined in a cell"))],
    "running_loop": [
        ("Await", case("library.run_sync()", "RuntimeError: This event loop is already running")),
        (
            "await",
            case("await a; b()", "RuntimeError: asyncio.run() cannot be called from a running"),
        ),
    ],
    "earlier_test_class": [
        ("del Old", case(UNITTEST, "FAIL: test (__main__.Old.test)\nSystemExit: True")),
    ],
    "logging_already_set_up": [
        ("force=True", case("logging.basicConfig(level=10)", earlier=["logging.basicConfig()"])),
    ],
    "kept_output_folder": [
        ("read it again", case("df.to_csv(OUT / 'a')", not_found(f"/{SAVED}"), [KEEP_OUT])),
        ("not attached", case("df.to_csv(OUT / 'late.csv')", earlier=[KEEP_OUT])),
    ],
    "module_in_project": [
        ("sys.path.append", case("import cleaning", no_module("cleaning"))),
        ("PYTHONPATH", case("$ python -m cleaning", "/bin/python: No module named cleaning")),
    ],
    "missing_package": [
        ("%pip install scikit-learn", case("import sklearn", no_module("sklearn"))),
        ("ask the person", case("import xgboost", no_module("xgboost"), has_network=False)),
        ("tools/helper.py", case("import helper", no_module("helper"))),
    ],
    "missing_r_package": [
        (
            "ask the person",
            case("library(sf)", "there is no package called 'sf'", has_network=False),
        ),
    ],
    "unexpanded_variable": [("os.environ", case("save(p)", not_found("$EXEC_OUTPUT_DIR/a.png")))],
    "file_in_project": [
        ("../data/x.csv", case("read_csv('data/x.csv')", not_found("data/x.csv"))),
        ("../data/x.csv", case("read(p)", not_found("PROJECT/workspace/data/x.csv"))),
        ("../data", case("$ ls data", "ls: cannot access 'data': No such file or directory")),
        ("../data/x.csv", case("$ cat data/x.csv", "cat: data/x.csv: No such file or directory")),
    ],
    "earlier_attachment": [
        ("run-1", case("load(p)", not_found("PROJECT/workspace/.execution_artifacts/s/r/fit.pkl"))),
    ],
    "file_elsewhere": [
        ("../data/x.csv", case("open('../data/X.csv')", not_found("../data/X.csv"))),
        ("../data/x.csv", case("read_csv('x.csv')", not_found("x.csv"))),
        ("../data/x.csv", case("read_csv(p)", not_found("/mnt/data/x.csv"))),
        (SAVED, case("load('fit.pkl')", not_found("fit.pkl"))),
    ],
    "foreign_folder": [
        ("EXEC_OUTPUT_DIR", case("plt.savefig(p)", not_found("/mnt/data/x.png"))),
        ("EXEC_OUTPUT_DIR", case("df.to_csv(p)", not_found("/mnt/data/x.csv"))),
    ],
    "wal_database": [
        ("immutable=1", case("sqlite3.connect('../data/wal.db')", CANNOT_OPEN)),
        ("immutable=1", case("connect('file:../data/wal.db?mode=ro', uri=True)", READ_ONLY)),
        ("immutable=1", case("create_engine('sqlite:///../data/wal.db')", CANNOT_OPEN)),
        ("immutable=1", case("connect(Path('..') / 'data' / 'wal.db')", CANNOT_OPEN)),
        ("immutable=1", case("connect(f'{root}/data/wal.db')", CANNOT_OPEN)),
        ("immutable=1", case("db.execute(q)", CANNOT_OPEN, ["1", "connect('../data/wal.db')"])),
        ("immutable=1", case("$ cd ../data && sqlite3 -readonly wal.db .tables", CANNOT_OPEN)),
        ("immutable=1", case("$ python query.py", CANNOT_OPEN)),
        ("left.db-wal", case("connect('../data/left.db')", CANNOT_OPEN)),
    ],
    "database_added_after_start": [
        ("new session", case("connect('../top.db')", CANNOT_OPEN, grants_only=True)),
    ],
    "read_only_database": [("plain.db", case("connect('../data/plain.db')", READ_ONLY))],
    "missing_database": [("typo.db", case("connect('../data/typo.db')", CANNOT_OPEN))],
    "cross_device": [
        ("shutil.move", case("a.rename(b)", "OSError: [Errno 18] Invalid cross-device link: 'a'")),
        ("cp", case("$ ln a b", "ln: failed to create hard link 'b': Invalid cross-device link")),
    ],
    "owner_not_preserved": [
        ("--no-same-owner", case("$ tar xf a", "tar: a: Cannot change ownership to uid 1, gid 1")),
    ],
    "chown_ignored": [
        ("nothing", case("$ mkdir a && chown -R me a")),
        ("nothing", case("os.chown('a', 1, 1)")),
    ],
    "read_only_folder_in_archive": [
        ("tarfile", case("$ tar xf a", "tar: locked/a: Cannot open: Permission denied")),
    ],
    "hidden_repository": [
        ("git init", case("$ git add .", NO_REPOSITORY)),
        ("read_paths", case("$ git -C .. log", NO_REPOSITORY)),
        ("git init", case("!git add .", "fatal: invalid gitfile format: PROJECT/.git")),
        (
            "git -C",
            case(
                "$ git log",
                f"{NO_REPOSITORY}\nGIT_DISCOVERY_ACROSS_FILESYSTEM",
                access=lambda _: "read",
            ),
        ),
    ],
    "read_only_repository": [
        (
            "git init",
            case(
                "$ git add .",
                "fatal: Unable to create 'PROJECT/.git/index.lock': Permission denied",
                is_denied=True,
                access=lambda _: "read",
            ),
        ),
    ],
    "no_identity": [
        ("git init", case("$ git commit", NO_IDENTITY, **UNCONFINED)),
        ("user.name", case("$ cd repo; git commit", NO_IDENTITY)),
    ],
    "ignored_workspace": [
        (
            "--no-respect-gitignore",
            case("$ ruff check", "warning: No Python files found under the given path(s)"),
        ),
    ],
    "aws_configuration": [
        ("AWS_PROFILE", case("s3.list()", "NoCredentialsError: Unable to locate credentials")),
        (".aws", case("$ aws s3 ls", "You must specify a region.", withheld=set)),
    ],
    "proxy": [
        ("https_proxy", case("pd.read_csv(url)", NO_NAME)),
        ("https_proxy", case("$ curl a.invalid", "curl: (6) Could not resolve host: a.invalid")),
        ("PIP_INDEX_URL", case("%pip install a", "Failed to establish a new connection")),
    ],
    "variable_in_error": [
        ("API_KEY", case("Client()", "Error: set the API_KEY environment variable")),
        ("API_KEY", case("$ ./run.sh", "./run.sh: line 2: API_KEY: unbound variable")),
    ],
    "home_folder": [
        ("/my data.csv", case("read(p)", not_found("HOME/my data.csv"), **UNCONFINED)),
        ("/data.csv", case("$ wc <~/data.csv", "bash: HOME/data.csv: No such file or directory")),
        ("/data.csv", case("open('~/data.csv')", not_found("~/data.csv"), **UNCONFINED)),
        ("read_paths", case("q()", 'No files found that match the pattern "HOME/data.csv"')),
        ("/data.csv", case("scan(p)", "No such file (os error 2): ...ect/workspace/home/data.csv")),
        ("/project", case("glob(expanduser('~/project/*.csv'))", **UNCONFINED)),
        ("/data.csv", case('$ [ -f "$HOME/data.csv" ] || echo none', **UNCONFINED)),
    ],
    "variable_in_code": [
        ("API_KEY", case("key = os.environ.get('API_KEY')")),
        ("API_KEY", case("print(f\"key: {os.getenv('API_KEY')}\")")),
        ("API_KEY", case("'API_KEY' in os.environ")),
        ("API_KEY", case("{'API_KEY': os.getenv('API_KEY')}")),
        ("API_KEY", case("[os.getenv(name) for name in ('API_KEY', 'OTHER')]")),
        ("API_KEY", case('Sys.getenv("API_KEY")')),
        ("API_KEY", case("$ echo API_KEY=$API_KEY")),
        ("API_KEY", case('$ echo "it\'s ${API_KEY:-unset}"')),
        ("API_KEY", case("!printenv API_KEY")),
    ],
}

LOOKALIKES = [
    case("sqlite3.connect('../data/wal.db')"),
    case("connect('../data/wal.db').execute(q)", "OperationalError: no such table: u"),
    case("connect('../data/wal.db')", CANNOT_OPEN, **UNCONFINED),
    case("connect('../data/live.db')", CANNOT_OPEN),
    case("connect('../data/plain.db')", CANNOT_OPEN, grants_only=True),
    case("connect('../top.db')", CANNOT_OPEN),
    case("connect('../data/wal.db'); connect('no/folder.db')", CANNOT_OPEN),
    case("connect('no/folder.db')", CANNOT_OPEN, ["connect('../data/wal.db')"]),
    case("connect('data/wal.db')", CANNOT_OPEN),
    case("connect('file:../data/wal.db?immutable=1', uri=True); connect(out)", CANNOT_OPEN),
    case("copy('../data/wal.db', 'own.db'); connect('file:own.db?mode=ro')", READ_ONLY),
    case("connect('../data/plain.db'); connect('file:own.db?mode=ro')", READ_ONLY),
    case("connect('../.git/secret.db')", CANNOT_OPEN),
    case("connect('pipe.db')", CANNOT_OPEN),
    case("connect('open')", CANNOT_OPEN),
    case("os.replace(a, b)", not_found("a")),
    case("check()", "AssertionError: expected Invalid cross-device link"),
    case("os.replace(a, b)", "OSError: [Errno 18] Invalid cross-device link", is_local=False),
    case("$ tar xf a", "tar: a: Cannot change ownership to uid 1, gid 1", is_root=False),
    case("$ tar xf a", "tar: open/a: Cannot open: Permission denied"),
    case("$ tar xf a", "tar: locked/a: Cannot open: Permission denied", is_root=False),
    case("$ tar xf a", "tar: a: Cannot open: No such file or directory"),
    case("$ chown me a", ignores_chown=False),
    case("$ man chown  # chown me a\necho 'chown me a'"),
    case("$ cat > Dockerfile <<'END'\nchown me a\nEND"),
    case("$ cat > setup.sh <<END\nchown me a\nEND"),
    case("print('os.chown(a)')  # os.chown(a)"),
    case("$ cd /usr && git status", NO_REPOSITORY),
    case("$ cd $(mktemp -d) && git status", NO_REPOSITORY),
    case("$ git -C repo status", NO_REPOSITORY),
    case("$ git status", NO_REPOSITORY, **UNCONFINED),
    case("$ cat old.log >&2", NO_REPOSITORY),
    case("$ git commit", "nothing to commit, working tree clean"),
    case("$ git add .", "fatal: Unable to create 'PROJECT/.git/index.lock': File exists."),
    case("$ git commit", NO_IDENTITY, session_home=None),
    case("s3.list()", "ClientError: Access Denied"),
    case("s3.list()", "Unable to locate credentials", withheld=set, session_home=None),
    case("urlopen(url)", NO_NAME, has_network=False),
    case("urlopen(url)", NO_NAME, withheld=set),
    case("urlopen(url)", NO_NAME, is_local=False),
    case("urlopen(url)", "HTTPError: HTTP Error 404: Not Found"),
    case("urlopen('http://localhost:8000')", "URLError: <urlopen error Connection refused>"),
    case("get(url, proxies=own)", "ProxyError: HTTPSConnectionPool: Connection refused"),
    case("psycopg.connect(host='db')", "OperationalError: Name or service not known"),
    case("config['API_KEY']", "KeyError: 'API_KEY'"),
    case("print(API_KEY)", "NameError: name 'API_KEY' is not defined"),
    case("Client()", "Error: set the OTHER_KEY environment variable"),
    case("Client()", "Error: the key in API_KEY was rejected"),
    case("os.environ['API_KEY']", "KeyError: 'API_KEY'", is_denied=True),
    case("os.environ['API_KEY'] = 'own'"),
    case("os.environ.setdefault('API_KEY', 'own'); os.getenv('API_KEY')"),
    case("os.getenv('API_KEY')", earlier=["%env API_KEY=own"]),
    case("os.getenv('API_KEY')", earlier=["os.environ.update({'API_KEY': 'own'})"]),
    case("load_dotenv(); os.getenv('API_KEY')"),
    case("os.getenv('OTHER')  # os.getenv('API_KEY')"),
    case("script = '''\nos.getenv('API_KEY')\n'''; print('$API_KEY')"),
    case("$ API_KEY=own; echo $API_KEY"),
    case("$ for API_KEY in a b; do echo $API_KEY; done"),
    case("$ echo '$API_KEY' \\$API_KEY $API_KEY_2  # $API_KEY"),
    case("read(p)", not_found("HOME/nowhere.csv"), **UNCONFINED),
    case("read(p)", not_found("data.csv"), **UNCONFINED),
    case("read(p)", not_found("HOME/data.csv"), session_home=None),
    case("read(p)", not_found("HOME/data.csv"), is_local=False),
    case("read(p)", not_found("HOME/data.csv copy"), **UNCONFINED),
    case("read(p)", "ValueError: HOME/data.csv has no header", **UNCONFINED),
    case("open(expanduser('~/both.txt'))", **UNCONFINED),
    case("os.remove(expanduser('~/data.csv'))", **UNCONFINED),
    case("print('see ~/data.csv')", **UNCONFINED),
    case("exists(expanduser('~/data.csv'))"),
    case('text = """\n```\n"""\nx = = 1', SYNTAX),
    case("print('```')"),
    case("find = 1 +", SYNTAX),
    case("head . = 1", "NameError: name 'head' is not defined"),
    case("# pip install x\nx = = 1", SYNTAX),
    case("$ python -c 'import os'\nfi", "line 2: syntax error near unexpected token `fi'"),
    case("print(np.__file__, file)", "NameError: name 'file' is not defined"),
    case("$ python -c 'print(__file__)'", "NameError: name '__file__' is not defined"),
    case("sys.argv = ['a']\nmain()", "script.py: error: the following arguments are required"),
    case("!python script.py", "script.py: error: the following arguments are required"),
    case("print(sys.argv[1:])\nrows[9]", "IndexError: list index out of range"),
    case("load(f)", "AttributeError: Can't get attribute 'A' on <module '__main__' (built-in)>"),
    case("pool.map(lambda: 1, a)", "PicklingError: Can't pickle <function <lambda>>"),
    case(
        "async def f():\n    await a; b()",
        "RuntimeError: asyncio.run() cannot be called from a running",
    ),
    case("import pandas.nope", no_module("pandas.nope")),
    case(UNITTEST, "FAIL: test (__main__.New.test)\nSystemExit: True"),
    case("logging.basicConfig()", earlier=["logging.basicConfig()"]),
    case("logging.basicConfig(force=True)", earlier=["logging.basicConfig()"]),
    case("logging.basicConfig(level=10)", earlier=["# logging.basicConfig()"]),
    case("load(OUT / 'fit.pkl')", earlier=[KEEP_OUT]),
    case(KEEP_OUT + "\ndf.to_csv(OUT / 'late.csv')", earlier=[KEEP_OUT]),
    case("if len(sys.argv) < 2: n = 1\na()\nb()\nc()\nexit(3)", "SystemExit: 3"),
    case("os.remove('x.csv')", not_found("x.csv")),
    case("df.to_csv('data/x.csv')", not_found("data/x.csv")),
    case("import tkinter", no_module("tkinter")),
    case("import urllib2", no_module("urllib2")),
    case("f()", no_module("numba") + "\nValueError: other"),
    case("library(sf)", "there is no package called 'sf'"),
    case("read(p)", not_found("data/nowhere.csv")),
    case("read(p)", not_found(".git/key.pem")),
    case("read(p)", not_found("key.pem")),
    case("read(p)", not_found("query.py")),
    case("read(p)", not_found("data/x.csv"), is_local=False),
    case("read(p)", "ValueError: data/x.csv has no header"),
    case("df.to_csv('out/x.csv')", not_found("out/x.csv")),
    case("read(p)", not_found("/database/y.csv")),
    case("$ cat '$EXEC_OUTPUT_DIR/a'", "cat: $EXEC_OUTPUT_DIR/a: No such file or directory"),
]


def test_every_rule_has_a_trigger_here():
    assert {rule.explain.__name__ for rule in RULES} == set(TRIGGERS)


@pytest.mark.parametrize(
    ("name", "expected", "make"),
    [(name, *trigger) for name, triggers in TRIGGERS.items() for trigger in triggers],
)
def test_a_known_cause_gets_its_hint(context, name, expected, make):
    evidence = make(context)
    [rule] = [rule for rule in RULES if rule.explain.__name__ == name]
    first = next(hints(evidence), "")
    assert expected in first
    assert first == rule.explain(evidence)


@pytest.mark.parametrize("make", LOOKALIKES)
def test_what_only_resembles_a_cause_gets_no_hint(context, make):
    assert list(hints(make(context))) == []


def test_a_database_with_unmerged_changes_is_never_opened_as_immutable(context):
    [hint] = hints(case("connect('../data/left.db')", CANNOT_OPEN)(context))
    assert "immutable" not in hint


FRAGMENTS = ["connect('", "')", "$ ", "git ", "cd ", "~/", "HOME/", "\0", "\udcff", "'", '"', "\n"]
FRAGMENTS += [
    "../data/wal.db",
    "a" * 300,
    "getenv(",
    not_found("a.b"),
    SYNTAX,
    CANNOT_OPEN,
    NO_REPOSITORY,
    "not found",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join)


@settings(max_examples=200)
@given(TEXTS, TEXTS)
def test_no_code_or_error_makes_a_rule_fail(context, code, errors):
    assert all(hint.endswith(".") for hint in hints(case(code, errors)(context)))
