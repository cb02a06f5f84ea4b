"""A replay sets aside what changes by itself, and nothing else."""

import shutil
import zipfile

import pytest

from ..support.commands import report, saved
from ..support.console import Console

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


def outcomes(found):
    return {cell["description"]: cell["outcome"] for cell in found["cells"]}


def test_the_same_input_gives_the_same_even_from_an_unpacked_zip(recorded, tmp_path):
    with zipfile.ZipFile(saved(recorded, tmp_path, format="zip")) as zipped:
        zipped.extractall(tmp_path / "unpacked")
    (notebook,) = (tmp_path / "unpacked").glob("*.ipynb")
    (tmp_path / "input").mkdir()
    (tmp_path / "input/value.txt").write_text("1")
    found = report(tmp_path, "replay", notebook, "--workspace", "input")
    assert [cell for cell in found["cells"] if cell["outcome"] != "same"] == []
    assert outcomes(found).keys() >= {*CELLS, "len?"}


def test_another_input_differs(server, recorded, tmp_path):
    artifacts = recorded.created["artifact_dir"]
    shutil.copytree(server.workspace / artifacts, tmp_path / "input" / artifacts)
    (tmp_path / "input/value.txt").write_text("2")
    found = outcomes(report(tmp_path, "replay", saved(recorded, tmp_path), "--workspace", "input"))
    differing = {description for description in found if found[description] == "differs"}
    assert differing == {*CELLS, "print(value)"}


def test_a_file_whose_original_is_gone_is_skipped_only_if_its_hash_says_nothing(
    server, session, tmp_path
):
    for name in ("random.gz", "random.txt"):
        program = "gzip" if name.endswith("gz") else "cat"
        code = f"head -c 20 /dev/urandom | base64 | {program} > $EXEC_OUTPUT_DIR/{name}"
        session.run(code, language="shell", description=name)
    found = report(tmp_path, "replay", saved(session, tmp_path))
    assert outcomes(found) == {"random.gz": "skipped", "random.txt": "differs"}
    assert "random.gz" in found["cells"][0]["detail"]
