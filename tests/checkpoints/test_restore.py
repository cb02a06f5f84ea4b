"""Undoing runs in a live kernel, and forking one."""

from concurrent.futures import ThreadPoolExecutor

from ..support.runs import begun, cancel, kernel_id, refusal, runs
from ..support.server import notices, wait_for

NAMES = "sorted(name for name in globals() if name in 'a b c con later np table'.split())"


def missing_of(reply):
    return {variable["name"]: variable for variable in reply["missing"]}


def test_a_mistake_costs_one_run_and_the_restore_can_be_undone(session):
    loading = session.run("import numpy as np\ntable = np.arange(300_000); a = b = [1]")
    saved = session.saved_after(loading)
    assert (saved["automatic"], saved["variable_count"], saved["missing"]) == (True, 4, [])
    kernel = kernel_id(session)
    mistake = session.run("table[:] = 0; a.append(2); del np; later = open = 1")

    restore = session.restore(before_run=mistake["run_id"])
    assert restore["restored"] == ["a", "b", "np", "table"]
    assert (restore["checkpoint_id"], restore["can_undo"]) == (saved["checkpoint_id"], True)
    assert (restore["undone"], restore["after_run_id"]) == ([mistake["run_id"]], loading["run_id"])
    look = f"[{NAMES}, a is b, a, int(table[-1]), callable(open)]"
    assert session.value(look) == [["a", "b", "np", "table"], True, [1], 299_999, True]
    assert kernel_id(session) == kernel
    assert session.server.get(f"/runs/{mistake['run_id']}")["undone_by"] == restore["run_id"]

    again = session.restore(before_run=restore["run_id"])
    assert session.value(look) == [["a", "b", "later", "table"], True, [1, 2], 0, False]
    undone = {run["run_id"]: run["undone_by"] for run in runs(session)}
    assert (undone[mistake["run_id"]], undone[restore["run_id"]]) == (None, again["run_id"])

    assert session.restore(before_run=loading["run_id"])["checkpoint_id"] is None
    assert session.value(NAMES) == []


def test_the_folder_the_paths_and_the_shell_come_back(session, fork):
    session.value(
        "import os, random, sys\nos.makedirs('deep/er', exist_ok=True); os.chdir('deep')\n"
        "sys.path.insert(0, os.getcwd()); os.environ['PATH'] += ':/ours'; random.seed(1)\n"
        "open('own_module.py', 'w').write('class Own: pass')\n"
        "import own_module\na = own_module.Own()"
    )
    session.run("cd er; export COLOUR=red; greet() { echo hello; }", language="shell")
    session.checkpoint("start")

    def look(each):
        python = each.value("[os.getcwd(), sys.path[0], random.random(), os.getenv('LATER')]")
        shell = "greet; echo $COLOUR ${PWD##*/} ${PATH##*:}; tools ls >/dev/null"
        run = each.run(shell, language="shell")
        return python, run["status"], run["stdout"]

    expected = look(session)
    assert expected[1:] == ("completed", "hello\nred er /ours\n")
    session.value("os.chdir('/'); del sys.path[0]; os.environ['LATER'] = '1'")
    session.run("unset -f greet; export COLOUR=blue", language="shell")
    assert look(fork(session, checkpoint="start")) == expected
    session.restore(checkpoint="start")
    assert look(session) == expected


def test_what_cannot_be_saved_or_loaded_is_named_and_spoils_nothing(session, fork):
    first = session.run(
        "import os, sqlite3, tempfile\n"
        "con, folder, a = sqlite3.connect(':memory:'), tempfile.TemporaryDirectory(), [1]"
    )
    second = session.run(
        "class Odd(Exception):\n"
        "    def __init__(self, one, two): super().__init__(one)\n"
        "shared = {'n': 1}\n"
        "holder = [shared]; child = [holder]; holder += [child, Odd(1, 2)]\n"
        "numbers = (n for n in a); log = open('log.txt', 'w')\n"
        "large = [list(range(200_000)), a, numbers]\n"
        "b = [shared, a]"
    )
    checkpoint = session.checkpoint("start")
    assert set(missing_of(checkpoint)) == {"con", "folder", "large", "log", "numbers"}
    assert "sqlite3.Connection" in missing_of(checkpoint)["con"]["reason"]

    forked = fork(session, checkpoint="start")
    lacking = missing_of(forked.created["restore"])
    assert {name: (v["run_id"], v["kept"]) for name, v in lacking.items()} == {
        **dict.fromkeys(("con", "folder"), (first["run_id"], False)),
        **dict.fromkeys(("child", "holder", "large", "log", "numbers"), (second["run_id"], False)),
    }
    assert "TypeError" in lacking["holder"]["reason"]
    assert forked.value("[b[0] is shared, b[1] is a, 'holder' in globals()]") == [True, True, False]

    session.value("log = 'something else'")
    lacking = missing_of(session.restore(checkpoint="start"))
    assert (lacking["con"]["kept"], lacking["log"]["kept"]) == (True, False)
    assert session.value("os.path.isdir(folder.name)")
    assert session.value("[con.execute('select 7').fetchone()[0], 'log' in globals()]") == [
        7,
        False,
    ]


def test_a_restore_that_is_stopped_leaves_the_session_as_it_was(session):
    session.value(
        "import os, time\n"
        "class Slow:\n"
        "    def __reduce__(self):\n"
        "        return eval, ('open(\"loading\", \"w\") and time.sleep(99)', {'time': time})\n"
        "a = 1; c = Slow()"
    )  # fmt: skip
    session.checkpoint("start")
    session.value("a = 2; del c; later = 3; os.chdir('/')")
    loading = session.server.workspace / "loading"

    def cancel_once_it_loads():
        wait_for(loading.exists)
        session.server.post(f"{session.path}/cancel")

    with ThreadPoolExecutor() as pool:
        cancelling = pool.submit(cancel_once_it_loads)
        refused = refusal(session.server, "POST", f"{session.path}/restore", checkpoint="start")
        cancelling.result()
    assert refused["code"] == "checkpoint_unusable"
    assert session.value(f"[{NAMES}, a, os.getcwd()]") == [["a", "later"], 2, "/"]
    assert [run["undone_by"] for run in runs(session)] == [None] * 4


def test_forks_share_pages_until_one_writes(session, fork):
    session.value("import numpy as np\ntable = np.ones(4_000_000)")
    one, two = fork(session), fork(session, name="the other")
    assert (one.created["fork_of"], one.created["state"]) == (session.id, "idle")
    private_mib = "int(open('/proc/self/status').read().split('RssAnon:')[1].split()[0]) / 1024"
    before = one.value(private_mib)
    assert one.value("table.sum()") == 4_000_000
    assert one.value(private_mib) - before < 8
    one.value("table += 1")
    assert one.value(private_mib) - before > 24
    session.value("table[0] = 5")
    assert [each.value("table[0]") for each in (session, one, two)] == [5, 2, 1]


def test_a_name_moves_to_the_newer_checkpoint_and_one_can_be_deleted(session):
    session.value("a = 1")
    old = session.checkpoint("größe / 1")
    session.value("a = 2")
    new = session.checkpoint("größe / 1")
    assert (new["replaced"], new["automatic"]) == (old["checkpoint_id"], False)
    named = [each["checkpoint_id"] for each in session.checkpoints() if each["name"]]
    assert named == [new["checkpoint_id"]]

    session.restore(checkpoint=old["checkpoint_id"])
    assert session.value("a") == 1
    session.server.call("DELETE", f"{session.path}/checkpoints/{new['checkpoint_id']}")
    refused = refusal(session.server, "POST", f"{session.path}/restore", checkpoint="größe / 1")
    assert refused["code"] == "not_found"


def test_calls_that_cannot_be_met_are_refused_with_the_cause(session, server):
    def code_of(path, **body):
        return refusal(server, "POST", path, **body)["code"]

    restore = f"{session.path}/restore"
    assert code_of(restore) == code_of(restore, before_run="run-0") == "not_found"
    assert code_of(restore, checkpoint="a", before_run="b") == "invalid_argument"
    assert code_of("/sessions", checkpoint="a") == "invalid_argument"
    assert code_of("/sessions", fork_of=session.id, cwd="sub") == "invalid_argument"
    assert code_of("/sessions", fork_of="nobody") == "not_found"
    session.checkpoint("empty")
    job = begun(session)
    assert code_of(f"{session.path}/checkpoints") == "session_busy"
    assert code_of(restore, checkpoint="empty") == "session_busy"
    assert code_of(restore, before_run=job["run_id"]) == "session_busy"
    assert code_of("/sessions", fork_of=session.id) == "session_busy"
    cancel(server, job)


def test_the_agent_is_told_what_a_person_did(session, fork, attach):
    console = attach(session.server, kernel_id(session))
    console.run("con = (n for n in 'ab'); a = 1")
    (typed,) = wait_for(lambda: [run for run in runs(session) if run["terminal"]])
    assert missing_of(session.saved_after(typed))["con"]["run_id"] == typed["run_id"]
    mistake = session.run("a = 2")

    restore = session.restore(before_run=mistake["run_id"], by_person=True)
    forked = fork(session, after_run=mistake["run_id"], by_person=True)
    assert [run["actor"] for run in runs(session) if run["is_restore"]] == ["human"]
    told = session.run("a")
    (notice,) = told["notices"]
    assert (told["result"], notice["code"]) == (1, "human_activity")
    assert restore["run_id"] in notice["message"]
    assert forked.id in notice["message"]
    first = forked.run("a")
    assert (first["result"], notices(first)) == (2, ["human_activity"])


def test_an_object_that_is_kept_says_which_replaced_ones_it_holds(session):
    session.value(
        "import sqlite3\nclass Repository: pass\n"
        "options, repository, alone = {}, Repository(), sqlite3.connect(':memory:')\n"
        "repository.parts = [sqlite3.connect(':memory:'), options, sqlite3]"
    )
    session.checkpoint("start")
    lacking = missing_of(session.restore(checkpoint="start"))
    assert "old Repository, options," in lacking["repository"]["reason"]
    assert lacking["alone"]["reason"].startswith("TypeError")


def test_a_module_shares_its_restored_objects_and_a_change_of_its_code_is_told(session, fork):
    module = session.server.workspace / "taxes.py"
    module.write_text("RATES = {'vat': 2}\ndef tax(): return RATES['vat']")
    session.value("from taxes import RATES, tax\nRATES['vat'] = 3")
    session.checkpoint("start")
    session.value("RATES['vat'] = 4")
    assert session.restore(checkpoint="start")["missing"] == []
    module.write_text("RATES = {'vat': 2}\ndef tax(): return +RATES['vat']")
    forked = fork(session)
    assert list(missing_of(forked.created["restore"])) == ["(the module taxes)"]
    for each in (session, forked):
        assert each.value("before = tax(); RATES['vat'] = 5; [before, tax()]") == [3, 5]


def test_logging_comes_back_and_so_does_a_name_like_an_outputs(session, fork):
    session.value(
        "import logging\nlogging.basicConfig(level='INFO', format='%(name)s: %(message)s')\n"
        "log = logging.getLogger('study'); log.addHandler(logging.FileHandler('study.log'))\n"
        "_2024 = 5\n'an output'"
    )
    assert session.checkpoint("start")["variable_count"] == 3
    session.value("log.setLevel('ERROR'); log.addHandler(logging.StreamHandler()); _2024 = 6")
    session.restore(checkpoint="start")
    for each in (session, fork(session)):
        assert each.run("log.info(_2024)")["stderr"] == "study: 5\n"
    assert (session.server.workspace / "study.log").read_text() == "5\n5\n"


def test_tables_in_duckdbs_default_connection_are_named(session):
    session.value("import duckdb\nduckdb.execute('select * from range(3)').fetchone()")
    assert session.checkpoint()["missing"] == []
    assert session.value("[n for (n,) in duckdb.fetchall()]") == [1, 2]
    session.value("duckdb.sql('create table numbers as select 1')")
    assert list(missing_of(session.checkpoint())) == ["(DuckDB's tables)"]


def test_findings_follow_restores_and_forks(session, fork):
    def finding(text):
        return session.run(
            f"import os; open(os.getenv('EXEC_SESSION_SUMMARY'), 'w').write({text!r})"
        )

    def report(each):
        path = each.server.post(f"{each.path}/report")["path"]
        return (each.server.workspace / path).read_text()

    right = finding("North leads.")
    session.checkpoint("start")
    finding("South leads.")
    session.restore(checkpoint="start")
    sections = session.server.get(f"{session.path}/summary")["sections"]
    assert [section["run_id"] for section in sections] == [right["run_id"]]
    for page in (report(session), report(fork(session))):
        assert ("North leads." in page, "South leads." in page) == (True, False)
