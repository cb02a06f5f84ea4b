"""Copying variables from the kernel of a person's own notebook."""

import pytest

from ..support.refusals import refused
from ..support.server import wait_for
from .notebooks import KERNEL_STATE, Person, notebook_text

pytestmark = pytest.mark.integration


@pytest.fixture
def person(make):
    opened = Person(make(notebook_text("")))
    yield opened
    opened.leave()


def ask_for_copy(session, person, **arguments):
    body = {"from_notebook": person.notebook.name, **arguments}
    return session.server.http.post(f"{session.path}/restore", json=body)


def test_named_variables_are_added_and_the_persons_kernel_is_unchanged(server, session, person):
    person.run(
        "import os, sqlite3, pandas as pd\n"
        "os.environ['API_KEY'] = key = 'hunter2'\n"
        "sales = pd.DataFrame({'total': range(300_000)})\n"
        "alias, database = sales, sqlite3.connect(':memory:')\n"
        "def doubled(): return sales.total[1] * 2\n"
        "exec = 'rebound'\n"
        "'the last result'"
    )
    assert "kernel_of=" in refused(ask_for_copy(session, person, names=["sales"]), 403, "forbidden")
    request = session.grant(kernel_of=person.notebook.name)
    assert "secrets" in request["items"][0]["warnings"][0]
    session.saved_after(session.run("own, sales = 1, 'old'"))
    before = person.evaluate(KERNEL_STATE)

    names = ["sales", "alias", "doubled", "pd", "database"]
    copy = session.restore(from_notebook=person.notebook.name, names=names)
    assert (copy["restored"], copy["undone"]) == (["alias", "doubled", "pd", "sales"], [])
    assert [variable["name"] for variable in copy["missing"]] == ["database"]
    assert person.evaluate(KERNEL_STATE) == before
    check = "import os; [own, alias is sales, int(doubled()), 'key' in dir(), os.getenv('API_KEY')]"
    assert session.value(check) == [1, True, 2, False, None]
    session.value("sales.loc[1, 'total'] = -1")
    assert person.evaluate_number("sales.total[1]") == 1

    server.post(f"{session.path}/replay")
    replay = server.get(f"{session.path}/replay", wait_secs=120)
    assert (replay["cells"][1]["outcome"], replay["reproduced"]) == ("skipped", False)
    assert "cannot be reproduced" in replay["cells"][1]["detail"]
    assert (
        session.notebook().cells[4].metadata.exec_agent.restore.from_notebook
        == person.notebook.name
    )

    session.restore(before_run=copy["run_id"])
    assert session.value("sales") == "old"
    server.revoke(request)
    refused(ask_for_copy(session, person, names=["sales"]), 403, "forbidden")


def test_names_are_data_and_a_busy_kernel_is_never_interrupted(session, person, make):
    session.grant(kernel_of=person.notebook.name)
    person.run("import os, time\ntouched, prices = [], [5, 7]")
    for name in ("price", "touched.append(1)", "']); touched.append(1) #", "In"):
        message = refused(ask_for_copy(session, person, names=[name]), 404, "not_found")
        assert "prices, touched, os, time" in message
    assert "prices" in refused(ask_for_copy(session, person), 400, "invalid_argument")
    assert person.evaluate("touched") == "'[]'"

    cell = person.console.send("while not os.path.exists('open'): time.sleep(0.02)")
    wait_for(person.is_busy)
    refused(ask_for_copy(session, person, names=["prices"], wait_secs=0.2), 409, "kernel_busy")
    person.notebook.file.with_name("open").touch()
    assert ask_for_copy(session, person, names="prices", wait_secs=60).is_success
    assert person.console.reply_to(cell)["status"] == "ok"
    assert session.value("prices") == [5, 7]

    person.notebook.file.with_name("shapes.py").write_text("class Box: size = 3")
    person.run("from shapes import Box\nbox = Box()")
    session.restore(from_notebook=person.notebook.name, names=["box"])
    assert session.value("box.size") == 3

    closed = make(notebook_text(""))
    refused(ask_for_copy(session, person, from_notebook=closed.name, names=["a"]), 403, "forbidden")
    session.grant(kernel_of=closed.name)
    refused(ask_for_copy(session, person, from_notebook=closed.name, names=["a"]), 404, "not_found")
