"""Notebooks as people's tools save them, and an agent's handle on one."""

import json

import nbformat
from nbformat import v4

from ..api.mcp_client import call_tools
from ..support.console import Console

KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def code(source, *outputs, **metadata):
    count = 1 if outputs else None
    return v4.new_code_cell(source, outputs=list(outputs), execution_count=count, metadata=metadata)


def printed(text):
    return v4.new_output("stream", name="stdout", text=text)


def raised(name, message):
    traceback = [f"\x1b[31m{name}\x1b[0m: {message}"]
    return v4.new_output("error", ename=name, evalue=message, traceback=traceback)


def notebook_text(*cells, minor=5, **metadata):
    """As Jupyter saves it. A string stands for a code cell."""
    cells = [code(cell) if isinstance(cell, str) else cell for cell in cells]
    notebook = v4.new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC, **metadata})
    notebook.nbformat_minor = minor
    for number, cell in enumerate(notebook.cells, start=1):
        cell.id = f"c{number}"
        if minor < 5:
            del cell["id"]
    return nbformat.writes(notebook) + "\n"


def sample(minor=5):
    picture = v4.new_markdown_cell("# Ventes d'été 売上\n![](attachment:a.png)")
    picture.attachments = {"a.png": {"image/png": PIXEL}}
    table = v4.new_output("execute_result", {"text/plain": "3\n"}, execution_count=1)
    return notebook_text(
        picture,
        code("price = 1e-5\nprint('é')", printed("é\n"), tags=["parameters"], limit=1e-05),
        code("price * 3", table),
        code("price * 3"),
        v4.new_raw_cell("raw\n"),
        minor=minor,
        authors=[{"name": "Owner"}],
    )


def _reordered(text):
    """Colab has the cells last, and keys in no order."""
    notebook = json.loads(text)
    notebook["cells"] = [dict(reversed(cell.items())) for cell in notebook.pop("cells")]
    return json.dumps(notebook, indent=2, ensure_ascii=False)


def _with_whole_sources(text):
    notebook = json.loads(text)
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"])
    return json.dumps(notebook, separators=(",", ":"))


STYLES = {
    "jupyter": sample(),
    "without ids": sample(minor=4),
    "windows": sample().replace("\n", "\r\n"),
    "colab": _reordered(sample(minor=0)),
    "json.dump": json.dumps(json.loads(sample())),
    "kaggle": _with_whole_sources(sample()),
    "tabs": json.dumps(json.loads(sample()), indent="\t"),
    "odd escapes": sample().replace("1e-05", "0.000010").replace("# Ventes", "\\u0023 Ventes"),
    "repeated ids": sample().replace('"c4"', '"c3"'),
}


def over_mcp(server, *calls):
    return call_tools(server, calls)


class Notebook:
    """A notebook in the project, and the tools as one session calls them."""

    def __init__(self, session, name, text=None):
        self.session, self.server, self.name = session, session.server, name
        self.file = self.server.root / name
        self.file.parent.mkdir(parents=True, exist_ok=True)
        if text is not None:
            self.file.write_bytes(text if isinstance(text, bytes) else text.encode())

    def send(self, tool, **arguments):
        """The HTTP reply, which may be a refusal."""
        arguments = {"session_id": self.session.id, "path": self.name, **arguments}
        return self.server.http.post(f"/tools/notebook_{tool}", json=arguments)

    def _call(self, tool, **arguments):
        reply = self.send(tool, **arguments)
        assert reply.is_success, reply.text
        return reply.json()

    def read(self, cells=None, **arguments):
        return self._call("read", cells=cells, **arguments)

    def edit(self, action, **arguments):
        return self._call("edit", action=action, **arguments)

    def run(self, cells=None, **arguments):
        return self._call("run", cells=cells, **arguments)

    def undo(self, edit):
        return self.session.restore(before_run=edit["run_id"], files=True, variables=False)

    def marks(self):
        return self.server.get("/cell-marks", path=self.name)["marks"]

    def stored(self):
        return nbformat.from_dict(json.loads(self.file.read_bytes()))

    def sources(self):
        return ["".join(cell.source) for cell in self.stored().cells]

    def save_as_person(self, change):
        """`change` gets the list of cells."""
        url = f"{self.server.url}api/contents/{self.name}"
        model = self.server.http.get(url).json()
        change(model["content"]["cells"])
        assert self.server.http.put(url, json=model).is_success


# All that a person could notice of our code having run.
KERNEL_STATE = """(lambda shell, sys, signal, threading, linecache: (
    sorted(shell.user_ns), list(In), shell.execution_count, repr(_), sorted(linecache.cache),
    list(shell.history_manager.get_range()), len(sys.meta_path),
    [name for name in sys.modules if "exec_agent" in name],
    signal.getsignal(signal.SIGINT).__name__, threading.active_count(),
))(get_ipython(), *map(__import__, ["sys", "signal", "threading", "linecache"]))"""


class Person:
    """Has a notebook open, with an ordinary kernel."""

    def __init__(self, notebook):
        self.notebook, self.server = notebook, notebook.server
        body = {"path": notebook.name, "type": "notebook", "kernel": {"name": "python3"}}
        self._jupyter = self.server.http.post(f"{self.server.url}api/sessions", json=body).json()
        self.console = Console(self.server, self._jupyter["kernel"]["id"])

    def run(self, code):
        reply = self.console.run(code)
        assert reply["status"] == "ok", reply

    def evaluate(self, expression):
        sent = self.console.send("", silent=True, user_expressions={"it": f"repr({expression})"})
        return self.console.reply_to(sent)["user_expressions"]["it"]["data"]["text/plain"]

    def evaluate_number(self, expression):
        return int(self.evaluate(f"int({expression})").strip("'"))

    def is_busy(self):
        url = f"{self.server.url}api/kernels/{self._jupyter['kernel']['id']}"
        return self.server.http.get(url).json()["execution_state"] == "busy"

    def leave(self):
        self.console.leave()
        self.server.http.delete(f"{self.server.url}api/sessions/{self._jupyter['id']}")
