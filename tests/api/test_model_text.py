"""What a model reads over MCP is whole and compact, and programs get what they always got."""

import csv
import socket

import pytest

from ..support.replies import cell_of, whole_log
from .mcp_client import call, call_tools, text_of

NAMES = [f"column_{n}" for n in range(31)]
FRAMES = f"""\
import pandas as pd, polars as pl
data = {{name: [n * 100 + row + 0.5 for row in range(200)] for n, name in enumerate({NAMES})}}
pandas, polars = pd.DataFrame(data), pl.DataFrame(data)"""


@pytest.fixture(scope="module")
def session(server):
    opened = server.session()
    opened.run(FRAMES)
    yield opened
    opened.close()


def read(session, *codes, **arguments):
    calls = [call("execution_run", session_id=session.id, code=code, **arguments) for code in codes]
    return [text_of(result) for result in call_tools(session.server, calls)]


def table_in(text):
    """Its rows, by the names of its columns without their types."""
    header, *rows = csv.reader(line for line in text.splitlines() if line.count(",") > 1)
    return [
        dict(zip((name.partition(":")[0] for name in header), row, strict=True)) for row in rows
    ]


@pytest.mark.parametrize("frame", ["pandas", "polars"])
@pytest.mark.parametrize("form", ["{}", "print({})", "display({})", "print('Here:', {})"])
def test_a_wide_table_has_every_column_a_row_a_line_and_no_padding(session, frame, form):
    head, described = read(session, *(form.format(f"{frame}.{m}()") for m in ("head", "describe")))
    assert [table_in(head)[4][name] for name in NAMES] == [f"{n * 100 + 4.5}" for n in range(31)]
    assert table_in(described)[-1]["column_15"] == "1699.5"
    assert "  " not in head + described


def test_execute_python_and_to_string_give_dense_tables_too(session):
    codes = ["pandas.head()", "result = pandas.head()", "result = pandas.head().to_string()"]
    codes.append("print(pandas.head().to_string(index=False))")
    calls = [call("execute_python", sessionId=session.id, code=code) for code in codes]
    for result in call_tools(session.server, calls):
        assert table_in(text_of(result))[4]["column_15"] == "1504.5"


def test_programs_the_log_and_the_notebook_keep_the_librarys_own_table(session):
    run = session.run("print(pandas.head())\npandas.head()")
    assert run["stdout"] == run["result"] + "\n" == whole_log(session, run)
    assert " ... " in run["result"]
    assert "<table" in cell_of(session, run).outputs[1].data["text/html"]


def test_a_table_says_which_rows_and_columns_it_leaves_out(session):
    long, longer, wide = read(session, "pandas", "polars.head(60)", "pd.DataFrame([range(5000)])")
    assert "\n… 190 more rows …\n195," in long
    rows = table_in(longer)
    assert f"… {60 - len(rows)} more rows …" in longer
    assert (len(rows[0]), rows[-1]["column_0"]) == (31, "59.5")
    shown = len(table_in(wide)[0]) - 1
    assert wide.endswith(f"[1 rows x 5000 columns; only the first {shown} columns fit]")
    (displayed,) = read(session, "display(pandas.head(60))")
    assert table_in(displayed)[-1]["column_15"] == "1559.5"
    assert max(len(longer), len(wide)) < 8300


def test_frames_that_print_alike_and_differ_in_hidden_cells_stay_as_printed(session):
    code = "first = pandas.head(1); before = str(first); second = first.assign(column_15=-1.5)\n"
    (text,) = read(session, code + "print(second); print(before)")
    assert (text.count("[1 rows x 31 columns]"), "column_15" in text) == (2, False)


def test_a_chart_that_is_the_result_is_described_once(session):
    (text,) = read(session, "import altair\naltair.Chart(pandas.head(), title='Once').mark_bar()")
    assert text.count("Once") == 1


@pytest.mark.needs("dot", "graphviz")
def test_a_graph_that_is_the_last_expression_is_only_its_attachment(session):
    code = "import graphviz\ngraphviz.Source('digraph { a -> b }')"
    (result,) = call_tools(
        session.server, [call("execute_python", sessionId=session.id, code=code)]
    )
    assert text_of(result).splitlines()[1] == "attachments:"


def test_awkward_cells_stay_distinct(session):
    text = "['a,b', '', ' c', None, 'None', 'd\\ne']"
    plain, typed, pivot = read(
        session,
        f"pd.DataFrame({{'t': pd.Series({text}, dtype=object), 'n': [1e-9, 100, None, 0, 1, 2]}})",
        f"pl.DataFrame({{'t': {text}}})",
        "pd.DataFrame({'k': ['x', 'x'], 'y': [1, 2], 'v': [10, 20]}).pivot(index='k', columns='y')",
    )
    assert plain.splitlines()[2:-1] == [
        ",t,n",
        '0,"a,b",1.0e-09',
        '1,"",1.0e+02',
        '2," c",NaN',
        "3,None,0.0e+00",
        '4,"None",1.0e+00',
        "5,d\\ne,2.0e+00",
    ]
    assert typed.splitlines()[2:-1] == ["t:str", '"a,b"', '""', '" c"', "null", '"None"', "d\\ne"]
    assert pivot.splitlines()[2:4] == ["k,v/1,v/2", "x,10,20"]


def test_results_of_different_types_read_differently(session):
    shown = {
        '"5"': '"5"',
        "5": "5",
        '""': '""',
        "(1, 2)": "(1, 2)",
        "[1, 2]": "[1, 2]",
        '"[1, 2]"': '"[1, 2]"',
        "{1: (True,)}": "{1: (True,)}",
        "float('nan')": "nan",
        '"nan"': '"nan"',
        '"a\\nb"': '"""a\nb"""',
        "{5}": "{5}",
    }
    assert [text.partition("result:\n")[2] for text in read(session, *shown)] == [*shown.values()]
    assert [session.run(code)["result"] for code in ('"5"', "(1, 2)", '""')] == ["5", [1, 2], ""]


def test_a_warning_comes_once_with_its_whole_count_and_the_log_keeps_all(session):
    code = (
        "import warnings\nwith warnings.catch_warnings():\n    warnings.simplefilter('always')\n"
        "    for _ in range(100): warnings.warn('The fit did not converge. ' * 5 + 'End')"
    )
    (text,) = read(session, code)
    assert (text.count("End\n"), "came 100 times" in text) == (1, True)
    run = session.run(code)
    assert "came 100 times" not in run["stderr"]
    assert whole_log(session, run, stream="stderr").count("End\n") == 100


def test_pips_retries_come_once(session):
    with socket.socket() as unused:  # it is ours and does not listen, so it refuses
        unused.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{unused.getsockname()[1]}"
        pip = f"pip --isolated --disable-pip-version-check install --retries 3 -i {index} nothing"
        (text,) = read(session, f"PIP_CONFIG_FILE=/dev/null {pip}", language="shell")
    assert (text.count("Retrying"), "3 times" in text) == (1, True), text


def test_a_data_url_and_a_long_message_cost_little(session):
    url = "'data:image/png;base64,' + 'QUJD' * 5000"
    printed, result, error = read(
        session,
        f"print({url})",
        url,
        "raise ValueError('Bad. ' + 'x' * 400 + ' End.') from OSError()",
    )
    assert "QUJD" not in printed
    assert len(result) < 300, result
    assert (error.count("ValueError: Bad."), error.count("x" * 400 + " End.")) == (1, 1)
    assert error.endswith("Caused by OSError:")


def test_an_empty_stream_points_to_the_other(session):
    run_id = session.run("import sys; print('careful', file=sys.stderr)")["run_id"]
    calls = [
        call("execution_read_log", run_id=run_id, **more) for more in ({}, {"pattern": "care"})
    ]
    for result in call_tools(session.server, calls):
        assert 'stream="stderr"' in text_of(result)


def test_a_session_without_a_kernel_says_why_it_has_no_variables(server):
    stopped = server.session()
    stopped.run("import os; os._exit(3)")
    (result,) = call_tools(server, [call("execution_variables", session_id=stopped.id)])
    assert "exited with code 3" in text_of(result)
    assert server.get(f"{stopped.path}/variables")["variables"] == []
    stopped.close()
