"""Measures copying a 1 GB table from a person's kernel, and the notebook tools on a large notebook.

Run it from the checkout: python -m benchmarks.notebooks
"""

import base64
import random
import statistics
import tempfile
from pathlib import Path

from nbformat import v4

from tests.documents.notebooks import KERNEL_STATE, Notebook, Person, code, notebook_text
from tests.support.server import Server

from .changes import secs_of
from .signals import exit_on_stop_signals

ROUNDS = 5
CELL_COUNT, PLOT_BYTES = 300, 25_000
MAKE_TABLE = "table = pd.DataFrame(np.random.default_rng({}).random((12_500_000, 10)))"
CHECKSUM = "sum(map(__import__('zlib').crc32, (table[c].to_numpy().copy() for c in table)))"
RESET_PEAK = "__import__('pathlib').Path('/proc/self/clear_refs').write_text('5')"
STATUS = "__import__('pathlib').Path('/proc/self/status').read_text()"
PEAK_MIB = f"int({STATUS}.split('VmHWM:')[1].split()[0]) // 1024"


def report(work: str, ours: list[float], others: list[float]) -> None:
    own, other = statistics.median(ours), statistics.median(others)
    print(f"{work}: {own / other:.2f}x ({own * 1000:,.0f}; {other * 1000:,.0f} ms)")


def measure_copy(server: Server) -> None:
    """Each round has a new table, as one that is stored already would not be written again."""
    session = server.session()
    person = Person(Notebook(session, "table.ipynb", notebook_text("")))
    session.grant(kernel_of="table.ipynb")
    session.value("import pandas as pd")
    person.run("import numpy as np, pandas as pd")
    file = server.root / "table.pickle"
    copies, pickles, growths = [], [], []
    for seed in range(ROUNDS):
        person.run(f"table = None\n{MAKE_TABLE.format(seed)}")
        before = [person.evaluate(each) for each in (CHECKSUM, KERNEL_STATE)]
        person.evaluate(RESET_PEAK)
        peak = person.evaluate_number(PEAK_MIB)
        copies.append(secs_of(session.restore, from_notebook="table.ipynb", names=["table"]))
        growths.append(person.evaluate_number(PEAK_MIB) - peak)
        if [person.evaluate(each) for each in (CHECKSUM, KERNEL_STATE)] != before:
            raise SystemExit("The person's kernel has changed.")
        if session.value(CHECKSUM) != person.evaluate_number(CHECKSUM):
            raise SystemExit("The copy differs.")
        session.value("del table")
        writing = secs_of(person.run, f"table.to_pickle({str(file)!r})")
        pickles.append(writing + secs_of(session.value, f"len(pd.read_pickle({str(file)!r}))"))
        file.unlink()
    report("Copy of 1 GB, against to_pickle and read_pickle", copies, pickles)
    print(f"Peak memory that it added to the person's kernel: {max(growths)} MiB")
    person.leave()


def measure_tools(server: Server) -> None:
    def plot() -> object:
        data = base64.b64encode(random.randbytes(PLOT_BYTES)).decode()
        return v4.new_output("display_data", {"image/png": data})

    cells = [code(f"x = {number}", plot()) for number in range(CELL_COUNT)]
    notebook = Notebook(server.session(), "large.ipynb", notebook_text(*cells))
    notebook.session.grant(write=[notebook.name])
    url = f"{server.url}api/contents/{notebook.name}"
    reads, edits, gets, saves = [], [], [], []
    for number in range(ROUNDS):
        reads.append(secs_of(notebook.read))
        gets.append(secs_of(server.http.get, url))
        edits.append(secs_of(notebook.edit, "replace", cell=150, source=f"y = {number}"))
        saves.append(secs_of(notebook.save_as_person, lambda cells: None))
    report("An outline, against Jupyter's GET", reads, gets)
    report("An edit, against Jupyter's GET and PUT", edits, saves)


def main() -> None:
    exit_on_stop_signals()
    with tempfile.TemporaryDirectory() as home:
        server = Server(Path(home), history_max_bytes=8 * 2**30).start()
        try:
            measure_tools(server)
            measure_copy(server)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
