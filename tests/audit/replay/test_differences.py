"""A replay ignores what changes by itself, and reports every other difference."""

import shutil
import zipfile

import pytest

from ...support.commands import json_report, save_export
from ...support.console import Console
from .reports import outcomes

SET_UP = """\
import os, time, numpy as np, pandas as pd
value = int(open("value.txt").read())
table = pd.DataFrame({"a": [value, 3, 2, 5, 4, 7, 6, 9, 8]})
def output(name): return os.path.join(os.environ["EXEC_OUTPUT_DIR"], name)
from statsmodels.regression.linear_model import OLS
from bokeh.plotting import figure, output_notebook, save, show
output_notebook()"""
# Each shows `value`, together with something that is new each time.
CELLS = {
    "statsmodels": "OLS(table['a'], np.arange(9.0)).fit().summary()",
    "spreadsheet": "table.to_excel(output('table.xlsx'))",
    "archives": "for kind in ('gz', 'zip', 'tar.gz'): table.to_csv(output(f'table.csv.{kind}'))",
    "set": "print({f'{value}-{letter}' for letter in 'abcdefghij'})",
    "loop over a set": "for word in {f'{value}-{letter}' for letter in 'abcdefghij'}: print(word)",
    "bokeh": "plot = figure()\nplot.line([1, 2], [value, 5])\nshow(plot)",
    "bokeh file": "save(plot, output('plot.html'), resources='cdn', title='Plot');",
    "clock": "print(value, time.ctime(), time.strftime('%H:%M:%S'))",
}
PERSONS_CELLS = ["len?", "print(value)\nlen?"]


@pytest.fixture(scope="module")
def recorded(server):
    server.http.put("/files/value.txt", content="1")
    session = server.session()
    for description, code in {"set-up": SET_UP, **CELLS}.items():
        assert session.run(code, description=description, wait_secs=150)["status"] == "completed"
    console = Console(server, server.get(session.path)["kernel_id"])
    for code in PERSONS_CELLS:
        console.run(code)
    console.leave()
    session.run("pass", description="last")
    session.close()
    return session


def outcomes_by_description(report):
    return {cell["description"]: cell["outcome"] for cell in report["cells"]}


def test_the_same_input_gives_the_same_even_from_an_unpacked_zip(recorded, tmp_path):
    with zipfile.ZipFile(save_export(recorded, tmp_path, format="zip")) as zipped:
        zipped.extractall(tmp_path / "unpacked")
    (notebook,) = (tmp_path / "unpacked").glob("*.ipynb")
    (tmp_path / "input").mkdir()
    (tmp_path / "input/value.txt").write_text("1")
    report = json_report(tmp_path, "replay", notebook, "--workspace", "input")
    assert [cell for cell in report["cells"] if cell["outcome"] != "same"] == []
    assert outcomes_by_description(report).keys() >= {*CELLS, "len?"}


def test_another_input_differs(server, recorded, tmp_path):
    artifacts = recorded.created["artifact_dir"]
    shutil.copytree(server.workspace / artifacts, tmp_path / "input" / artifacts)
    (tmp_path / "input/value.txt").write_text("2")
    report = json_report(
        tmp_path, "replay", save_export(recorded, tmp_path), "--workspace", "input"
    )
    differing = {cell["description"] for cell in report["cells"] if cell["outcome"] == "differs"}
    assert differing == {*CELLS, "print(value)"}


def test_a_file_whose_original_is_gone_is_skipped_only_if_its_hash_says_nothing(
    server, session, tmp_path
):
    for name in ("random.gz", "random.txt"):
        program = "gzip" if name.endswith("gz") else "cat"
        code = f"head -c 20 /dev/urandom | base64 | {program} > $EXEC_OUTPUT_DIR/{name}"
        session.run(code, language="shell", description=name)
    report = json_report(tmp_path, "replay", save_export(session, tmp_path))
    assert outcomes_by_description(report) == {"random.gz": "skipped", "random.txt": "differs"}
    assert "random.gz" in report["cells"][0]["detail"]


def test_what_differs_has_a_short_diff_and_what_fails_has_its_error(server, session, tmp_path):
    data = server.workspace / "numbers.txt"
    server.http.put("/files/numbers.txt", content="1\n2\n3\n")
    read = "numbers = open('numbers.txt').read()\n"
    for code in (
        f"{read}print(numbers)",
        "assert '2' in numbers, 'no two'",
        "assert '5' in numbers",
        "{}[numbers]",
        "import os\nopen(os.environ['EXEC_OUTPUT_DIR'] + '/copy.txt', 'w').write(numbers);",
        "from PIL import Image\nImage.new('L', (2, 2), int(numbers[2]))",
        "for n in range(5000): print(n, numbers[2])",
        "print(f'2020-01-0{numbers[2]} 10:00:00', hex(int(numbers[2])))",
        "import time\ntime.sleep(999 * ('5' in numbers))",
        "if '5' in numbers: os._exit(9)",
        "print('it goes on')",
    ):
        session.run(code)
    data.write_text("1\n5\n3\n")
    report = json_report(
        server.home, "replay", save_export(session, tmp_path), "--timeout-secs", 10
    )
    details = [cell["detail"] for cell in report["cells"]]
    expected = "differs fails differs fails differs differs differs differs fails fails same"
    assert " ".join(outcomes(report)) == expected, details
    assert details[0] == "--- recorded\n+++ replayed\n 1\n-2\n+5\n 3"
    assert details[1] == "AssertionError: no two"
    assert "-copy.txt: 2\n+copy.txt: 5" in details[4]
    assert "-[an image of 2x2" in details[5]
    assert len(details[6]) < 1500
    assert details[8].startswith("Timeout")
    assert details[9].startswith("KernelDied")


def test_a_cell_that_ignores_its_timeout_costs_only_its_kernel(server, session, tmp_path):
    server.http.put("/files/delay.txt", content="0")
    session.run(
        "import signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
        "time.sleep(int(open('delay.txt').read()))"
    )
    session.run("print('it goes on')")
    server.http.put("/files/delay.txt", content="999")
    notebook = save_export(session, tmp_path)
    report = json_report(server.home, "replay", notebook, "--timeout-secs", 5)
    assert outcomes(report) == ["fails", "same"]
    assert report["cells"][0]["detail"].startswith("Timeout")


def test_addresses_and_timings_are_no_difference(server, session, tmp_path):
    for code in (
        "object()",
        "%time sum(range(10**5))",
        "%timeit -n 10 -r 2 sum(range(100))",
        "import os, time\npauses = [0, 0 if 'replay-' in os.getcwd() else 0.2]\n"
        "%timeit -n 1 -r 2 time.sleep(pauses.pop())",
        "%%bash\ntime true",
        "import time\nat = time.time()\nprint(f'took {time.time() - at:.9f} s, at {at}')",
        "from datetime import datetime\nprint(datetime.now())",
        "from tqdm import tqdm\nfor _ in tqdm(range(3)): time.sleep(0.01)",
        "import os\nprint(os.getcwd(), os.environ['EXEC_OUTPUT_DIR'])",
        "import warnings\nwarnings.warn('careful')",
        "raise ValueError(object())",
        "len?",
        "",
    ):
        session.run(code)
    report = json_report(server.home, "replay", save_export(session, tmp_path))
    assert outcomes(report) == ["same"] * 13, [c for c in report["cells"] if c["outcome"] != "same"]


def test_a_drawing_in_a_summary_is_compared_by_what_it_shows(server, session, tmp_path):
    draw = (
        "import os, pathlib, matplotlib.figure\n"
        "figure = matplotlib.figure.Figure()\nfigure.subplots().plot({})\n"
        "figure.savefig(os.environ['EXEC_OUTPUT_DIR'] + '/line.svg')\n"
        "pathlib.Path(os.environ['EXEC_TASK_SUMMARY']).write_text('![line](line.svg)')"
    )
    session.run(draw.format("[1, 2]"))
    session.run(draw.format("list(os.urandom(9))"))
    assert outcomes(json_report(server.home, "replay", save_export(session, tmp_path))) == [
        "same",
        "differs",
    ]
