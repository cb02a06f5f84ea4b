"""What each function in `inkernel/patches.py` relies on upstream.

A test's name starts with its patch's. If one fails after an upgrade, either upstream has changed
what the patch hooks into, or it has fixed the fault that the patch works round.
"""

import abc
import ast
import asyncio
import contextlib
import enum
import importlib
import inspect
import io
import logging
import logging.handlers
import multiprocessing.pool
import os
import pickle
import queue
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from cloudpickle import cloudpickle
from ipykernel import displayhook, iostream, kernelbase, zmqshell
from ipykernel.kernelapp import IPKernelApp

from jupyter_exec_agent.inkernel import patches

from .stock_kernel import stock_kernel

# Upstream warns of its own deprecations. A test that is about a warning catches it itself.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def stock(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    with stock_kernel() as started:
        yield started


class Spy:
    """A wrapper that records each call's arguments, and passes them on to the original."""

    def __init__(self):
        self.calls = []

    def __call__(self, original, *args, **kwargs):
        self.calls.append(SimpleNamespace(args=args, kwargs=kwargs))
        return original(*args, **kwargs)

    def decorator(self, original):
        return lambda *args, **kwargs: self(original, *args, **kwargs)


@pytest.fixture
def spy():
    return Spy()


@pytest.fixture
def restore(monkeypatch):
    """Puts attributes back after the test, for patches that change the whole process."""

    def restore_later(owner, *names):
        for name in names:
            monkeypatch.setattr(owner, name, getattr(owner, name))

    return restore_later


# No patch without a test


def patch_names():
    functions = inspect.getmembers(patches, inspect.isfunction)
    return [
        name
        for name, function in functions
        if function.__module__ == patches.__name__ and not name.startswith("_")
    ]


def other_modules():
    paths = Path(patches.__file__).parent.glob("*.py")
    # The second patches only sockets, and runs in Pythons that have none of our other code.
    patchers = ("patches.py", "exec_agent_sockets.py")
    return {path.name: path.read_text() for path in paths if path.name not in patchers}


def test_every_patch_has_a_reason_a_caller_and_a_test():
    callers = "".join(other_modules().values())
    assert len(patch_names()) > 30
    for name in patch_names():
        assert getattr(patches, name).__doc__, f"{name} does not give its reason"
        assert f"patches.{name}(" in callers, f"{name} is not used"
        tests = [test for test in globals() if test.startswith(f"test_{name}__")]
        assert tests, f"Add test_{name}__… to this file"
        for test in tests:
            assert f"patches.{name}(" in inspect.getsource(globals()[test])


# What other modules may read of the kernel and the shell. All of it is public.
PUBLIC = {
    "kernel.execution_count",
    "kernel.iopub_socket",
    "kernel.session.send",
    "kernel.shell",
    "shell.display_formatter.formatters",
    "shell.events.register",  # in startup.py, which cannot import patches.py
    "shell.kernel",
    "shell.user_ns",
    "shell.user_ns.get",
    "shell.user_ns.items",
    "shell.user_ns_hidden",
    "shell.var_expand",
}
# What they may set on anything but our own objects, and private names that they may use.
ALLOWED = {
    "logger.propagate",
    "os._exit",
    "setattr(sys, _ENTERED, True)",
    "setattr(sys, name, ours)",
    "setattr(sys, name, stream)",
    "setattr(target, name, value)",  # on an object that is being restored
    "sys.executable",
    "sys.last_traceback",
    "sys.last_type",
    "sys.last_value",
}
OUR_OBJECTS = {"self", "state", "current"}


def stray_patches(source):
    """Each expression that patches upstream, or uses a part of it that is not in `PUBLIC`."""
    nodes = list(ast.walk(ast.parse(source)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    inner = {node.value for node in attributes}
    found = set()
    for node in attributes:
        text = ast.unparse(node)
        owner = ast.unparse(node.value)
        is_set = not isinstance(node.ctx, ast.Load)
        is_private = node.attr.startswith("_") and not node.attr.endswith("__")
        upstream_path = text.removeprefix("self._")
        if upstream_path.startswith(("kernel.", "shell.")) and node not in inner:
            if is_set or upstream_path not in PUBLIC:
                found.add(text)
        elif (is_private and owner != "self") or (is_set and text.split(".")[0] not in OUR_OBJECTS):
            found.add(text)
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("setattr", "delattr"):
            found.add(ast.unparse(node))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            name = str(getattr(node.args[1], "value", ""))
            if name.startswith("_") and not name.endswith("__"):
                found.add(ast.unparse(node))
    return found - ALLOWED


def test_no_other_module_patches_anything():
    found = {name: stray_patches(source) for name, source in other_modules().items()}
    assert {name: strays for name, strays in found.items() if strays} == {}


@pytest.mark.parametrize(
    "code",
    [
        "kernel.do_execute = ours",
        "self._shell.showtraceback = ours",
        "shell.var_expand = ours",
        "kernel.control_handlers['ours'] = ours",
        "self._shell.displayhook.msg",
        "old._should_watch",
        "threading.Thread.start = ours",
        "setattr(module, 'sys', ours)",
        "getattr(compiler, '_filename_map', {})",
    ],
)
def test_a_patch_in_another_module_would_be_found(code):
    assert stray_patches(code)


# ipykernel: requests and replies


def test_wrap_execute_request__gets_the_whole_message(stock, spy):
    patches.wrap_execute_request(stock.kernel, spy)
    assert stock.execute("1", metadata={"ours": 1})["content"]["status"] == "ok"
    ((_stream, _ident, message),) = (call.args for call in spy.calls)
    assert (message["metadata"], message["content"]["silent"]) == ({"ours": 1}, False)
    assert message["header"]["msg_type"] == "execute_request"


def test_wrap_do_execute__returns_the_replys_content(stock, spy):
    patches.wrap_do_execute(stock.kernel, spy)
    assert stock.execute("1 / 0")["content"]["ename"] == "ZeroDivisionError"
    assert [call.kwargs["code"] for call in spy.calls] == ["1 / 0"]


def test_wrap_do_execute__must_not_raise(stock):
    patches.wrap_do_execute(stock.kernel, mock.AsyncMock(side_effect=OSError))
    assert stock.execute("1") is None


def test_add_reply_metadata__is_asked_after_the_code_has_run(stock):
    patches.add_reply_metadata(stock.kernel, lambda: {"ours": stock.shell.user_ns["x"]})
    metadata = stock.execute("x = 5")["metadata"]
    assert (metadata["ours"], metadata["status"]) == (5, "ok")


def test_observe_shutdown__comes_before_the_kernels_own_handler(stock):
    calls = mock.Mock(own=mock.AsyncMock())
    assert "shutdown_request" in stock.kernel.control_handlers
    stock.kernel.control_handlers["shutdown_request"] = calls.own
    patches.observe_shutdown(stock.kernel, calls.observer)
    stock.send_control("shutdown_request", {"restart": True})
    assert [call[0] for call in calls.mock_calls] == ["observer", "own"]
    calls.own.assert_awaited_once()


def test_observe_arriving_requests__sees_one_when_its_header_is_read(stock):
    arrived = []
    patches.observe_arriving_requests(stock.kernel, lambda *request: arrived.append(request))
    stock.send_to_channel_thread("execute_request", {"code": "", "silent": True}, {"ours": 1})
    stock.send_to_channel_thread("kernel_info_request", {})
    stock.execute("1")  # the main thread reads each message again
    assert arrived == [({"ours": 1}, True)]


def test_add_control_handler__takes_a_type_of_our_own(stock):
    received = []
    patches.add_control_handler(stock.kernel, "ours", received.append)
    stock.send_control("ours", {"sent": 1})
    assert received == [{"sent": 1}]


BLOCKS_BETWEEN_AWAITS = """
import asyncio, signal
await asyncio.sleep(0)
signal.raise_signal(signal.SIGINT)
went_on = True
"""


def test_replace_cancel_on_sigint__is_entered_with_an_async_cells_task(stock):
    stock.execute(BLOCKS_BETWEEN_AWAITS)
    assert stock.shell.user_ns["went_on"], "upstream interrupts blocking code by itself"

    replacement = mock.Mock(return_value=contextlib.nullcontext())
    patches.replace_cancel_on_sigint(stock.kernel, replacement)
    stock.execute("await asyncio.sleep(0)")
    (task,) = replacement.call_args.args
    assert isinstance(task, asyncio.Task)


def test_skip_pause_before_reply__removes_the_only_sleep(stock):
    with mock.patch.object(kernelbase.time, "sleep") as sleep:
        stock.execute("1")
        assert sleep.call_count == 1
        patches.skip_pause_before_reply(stock.kernel)
        stock.execute("1")
        assert sleep.call_count == 1


def test_preserve_allow_stdin__undoes_what_another_request_sets(stock):
    def can_ask():
        with mock.patch.object(stock.kernel, "_input_request"), contextlib.suppress(Exception):
            return bool(stock.kernel.raw_input())
        return False

    stock.execute("1", allow_stdin=False)
    with patches.preserve_allow_stdin(stock.kernel):
        stock.execute("1", allow_stdin=True)
        with ThreadPoolExecutor() as other_thread:
            assert other_thread.submit(can_ask).result(), "upstream has a flag for each thread"
    assert not can_ask()


def test_skip_unused_log_records__stops_records_that_no_handler_takes(stock):
    # An application's logger passes everything, and leaves the choice to its handlers.
    logging_config = IPKernelApp().get_default_logging_config()
    assert logging_config["loggers"]["IPKernelApp"]["level"] == "DEBUG"

    log = stock.kernel.log = logging.Logger("kernel", logging.DEBUG)
    log.manager = logging.Manager(log)  # else a new level would not clear its cache
    log.addHandler(logging.NullHandler(logging.WARNING))
    with mock.patch.object(log, "makeRecord", wraps=log.makeRecord) as make_record:
        stock.execute("1")
        assert make_record.called
        make_record.reset_mock()
        patches.skip_unused_log_records(stock.kernel)
        stock.execute("1")
        assert not make_record.called


@pytest.mark.parametrize("message_type", ["comm_open", "comm_msg"])
def test_silence_missing_comm_errors__knows_the_logger(stock, caplog, monkeypatch, message_type):
    for name in ("Comm", "ipykernel.comm"):
        monkeypatch.setattr(logging.getLogger(name), "filters", [])
    content = {"comm_id": "unknown", "target_name": "jupyter.widget.control", "data": {}}
    stock.send_shell(message_type, content)
    assert caplog.records
    caplog.clear()
    patches.silence_missing_comm_errors()
    stock.send_shell(message_type, content)
    assert not caplog.records


# ipykernel: output


def test_wrap_session_send__sees_every_kind_of_output(stock, spy):
    parameters = list(inspect.signature(stock.kernel.session.send).parameters)
    assert parameters[:5] == ["stream", "msg_or_type", "content", "parent", "ident"]
    patches.wrap_session_send(stock.kernel, spy)
    stock.execute(
        "from IPython.display import clear_output\n"
        "from ipykernel.comm.comm import BaseComm\n"
        "display(1, display_id=True).update(2); clear_output()\n"
        "comm = BaseComm(); comm.send({}); comm.close(); 3"
    )
    stock.execute("1 / 0")

    seen = {}
    for call in spy.calls:
        message = call.args[1]
        seen[message["header"]["msg_type"] if isinstance(message, dict) else message] = call
    outputs = {"display_data", "update_display_data", "clear_output", "execute_result", "error"}
    assert outputs <= seen.keys()
    assert "metadata" in seen["comm_open"].kwargs
    assert "metadata" in seen["comm_msg"].kwargs


def test_replace_standard_stream__lets_ipykernels_stream_close_at_once(restore):
    restore(sys, "stdout", "__stdout__")
    io_thread = mock.Mock(spec=iostream.IOPubThread, thread=None, io_loop=None)
    old = iostream.OutStream(mock.Mock(), io_thread, "stdout", watchfd=False)
    assert "_should_watch" in vars(old)
    old._should_watch = True  # as with `watchfd`, which would take this process's descriptor
    old.watch_fd_thread = mock.Mock()
    sys.stdout = old

    ours = io.StringIO()
    patches.replace_standard_stream("stdout", ours)
    assert sys.stdout is sys.__stdout__ is ours
    old.close()
    assert not old.watch_fd_thread.join.called
    assert "watch_fd_thread.join()" in inspect.getsource(iostream.OutStream.close)


def test_replace_flushed_streams__covers_each_module_that_flushes(stock, restore):
    class Unflushable(io.StringIO):
        def flush(self):
            raise ValueError

    def sent_with_broken_streams():
        stock.sent.clear()
        with contextlib.redirect_stdout(Unflushable()), contextlib.redirect_stderr(Unflushable()):
            for code in ("display(1)", "2", "1 / 0"):
                with contextlib.suppress(ValueError):
                    stock.execute(code)
        return {message["msg_type"] for message in stock.sent}

    needed = {"display_data", "execute_result", "error", "execute_reply"}
    assert not needed & sent_with_broken_streams(), "upstream survives a flush that raises"
    patches.discard_unfinished_result(stock.shell)
    for module in (kernelbase, zmqshell, displayhook):
        restore(module, "sys")
    only_flush = mock.Mock(spec=["flush"])
    patches.replace_flushed_streams(only_flush, only_flush)
    assert needed <= sent_with_broken_streams()


def test_is_formatting_result__is_true_only_in_the_results_repr(stock):
    seen = []
    stock.shell.user_ns["note"] = lambda: seen.append(patches.is_formatting_result(stock.shell))
    stock.execute("0")
    stock.execute("class Odd:\n    def __repr__(self): note(); return ''\ndisplay(Odd()); Odd()")
    assert seen == [False, True]


def test_discard_unfinished_result__clears_what_an_interrupt_leaves(stock):
    stock.execute("class Slow:\n    def __repr__(self): raise KeyboardInterrupt\nSlow()")
    assert patches.is_formatting_result(stock.shell), "upstream clears it by itself"
    patches.discard_unfinished_result(stock.shell)
    assert not patches.is_formatting_result(stock.shell)


def test_publish_traceback__sends_our_text_unchanged(stock):
    patches.publish_traceback(stock.shell, KeyError(), "message", ["a", "b"])
    expected = {"ename": "KeyError", "evalue": "message", "traceback": ["a", "b"]}
    assert stock.contents("error") == [expected]


# IPython: cells and their errors


@pytest.mark.parametrize(
    ("code", "error_field"),
    [
        ("1 / 0", "error_in_exec"),
        ("import asyncio; await asyncio.sleep(0); 1 / 0", "error_in_exec"),
        ("x = = 1", "error_before_exec"),
    ],
)
def test_wrap_run_cell_async__returns_the_outcome_of_any_cell(stock, code, error_field):
    results = []

    async def wrapper(run_cell, *args, **kwargs):
        results.append(await run_cell(*args, **kwargs))
        return results[-1]

    patches.wrap_run_cell_async(stock.shell, wrapper)
    stock.execute(code)
    (result,) = results
    assert isinstance(getattr(result, error_field), Exception)


def test_observe_results__gets_a_value_unless_it_is_hidden(stock):
    values = []
    patches.observe_results(stock.shell, values.append)
    for code in ("[1]", "2;", "x = 3"):
        stock.execute(code)
    assert values == [[1]]


@pytest.mark.parametrize(
    "code", ["1 / 0", "class Page: _repr_html_ = lambda _: 1 / 0\ndisplay(Page())"]
)
def test_replace_showtraceback__is_called_while_the_error_is_known(stock, code):
    errors = []

    def show(exc_tuple=None, *args, **kwargs):
        errors.append((exc_tuple or sys.exc_info())[0])

    original = patches.replace_showtraceback(stock.shell, show)
    assert next(iter(inspect.signature(original).parameters)) == "exc_tuple"
    stock.execute(code)
    assert (errors, stock.contents("error")) == ([ZeroDivisionError], [])


def test_wrap_showsyntaxerror__is_needed_beside_showtraceback(stock):
    errors = []
    showtraceback = mock.Mock()
    patches.replace_showtraceback(stock.shell, showtraceback)
    patches.wrap_showsyntaxerror(stock.shell, lambda *_: errors.append(sys.exc_info()[0]))
    stock.execute("x = = 1")
    assert (errors, showtraceback.called) == ([SyntaxError], False)


def test_cell_numbers__has_the_file_name_of_a_cells_code(stock):
    stock.execute("1")
    reply = stock.execute("def function(): pass")
    file = stock.shell.user_ns["function"].__code__.co_filename
    assert patches.cell_numbers(stock.shell)[file] == reply["content"]["execution_count"] == 2


def test_wrap_cleanup_transforms__can_keep_a_string_as_it_was_sent(stock):
    text = "\n>>> a\n  \n... b"
    code = f'text = """{text}"""'
    stock.execute(code)
    assert stock.shell.user_ns["text"] != text, "upstream leaves strings alone"
    patches.wrap_cleanup_transforms(stock.shell, lambda clean_up, lines: lines)
    stock.execute(code)
    assert stock.shell.user_ns["text"] == text


def test_add_ast_transformer__visits_cells_within_the_block(stock):
    transformer = mock.Mock(**{"visit.side_effect": lambda tree: tree})
    with patches.add_ast_transformer(stock.shell, transformer):
        stock.execute("x = 1")
    stock.execute("y = 2")
    assert [ast.unparse(*call.args) for call in transformer.visit.call_args_list] == ["x = 1"]


@pytest.mark.parametrize("silent", [False, True])
def test_add_pre_execute_hook__is_called_before_any_code(stock, silent):
    patches.add_pre_execute_hook(stock.shell, lambda: stock.shell.user_ns.update(ready=True))
    assert stock.execute("ready", silent=silent)["content"]["status"] == "ok"


def test_skip_output_history__keeps_no_printed_text(stock):
    with contextlib.redirect_stdout(io.StringIO()):
        stock.execute("print('before')")
        patches.skip_output_history(stock.shell)
        stock.execute("print('after')")
    kept = str(stock.shell.history_manager.outputs)
    assert ("before" in kept, "after" in kept) == (True, False)


def test_skip_traceback_history__stores_the_same_keys_without_a_traceback(stock):
    stock.execute("1 / 0")
    patches.skip_traceback_history(stock.shell)
    stock.execute("1 / 0")
    before, after = stock.shell.history_manager.exceptions.values()
    assert before.keys() == after.keys()
    assert (bool(before["traceback"]), after["traceback"]) == (True, [])


@pytest.mark.parametrize("code", ["raise SystemExit", "1"], ids=["exit", "full cache"])
def test_silence_interactive_warnings__matches_their_text(stock, code):
    def warns():
        stock.shell.displayhook.cache_size = 1
        with warnings.catch_warnings(record=True) as caught:
            stock.execute(code)
            stock.execute(code)
        return any(warning.category is UserWarning for warning in caught)

    warnings.simplefilter("always")
    assert warns()
    patches.silence_interactive_warnings()
    assert not warns()


def test_replace_exit__lasts_through_a_reset(stock):
    with mock.patch.object(stock.shell, "ask_exit") as ask_exit:
        stock.execute("exit(); quit()")
        assert ask_exit.call_count == 2, "upstream's do not end the kernel"
        ours = mock.Mock(return_value=None)
        patches.replace_exit(stock.shell, ours)
        for code in ("exit(); quit()", "%reset -f", "exit(); quit()"):
            stock.execute(code)
    assert (ask_exit.call_count, ours.call_count) == (2, 4)


def test_wrap_bash_magic__takes_the_line_and_the_cell(stock):
    stock.execute("%%bash --out said\nread line\necho second\necho $line")
    assert stock.shell.user_ns["said"] == "echo second\n", "a command cannot read the script"

    wrapper = mock.Mock(spec=[], return_value=None)
    patches.wrap_bash_magic(stock.shell, wrapper)
    stock.execute("%%bash -x\necho {1} $HOME")
    assert wrapper.call_args.args[1:] == ("-x", "echo {1} $HOME\n")


def test_replace_system__gets_the_command_before_it_is_expanded(stock):
    with contextlib.redirect_stdout(io.StringIO()):
        stock.execute("!test -t 0")
    assert stock.shell.user_ns["_exit_code"] == 0, "upstream uses no terminal"

    commands = []

    def system(command):
        commands.extend([command, stock.shell.var_expand(command, depth=1)])

    patches.replace_system(stock.shell, system)
    stock.execute("def greet(word):\n    !echo {word}\ngreet('hi')")
    assert commands == ["echo {word}", "echo hi"]


@pytest.mark.parametrize(
    ("code", "message_type"), [("display(5)", "display_data"), ("5", "execute_result")]
)
def test_wrap_display_format__can_add_metadata(stock, code, message_type):
    def add_metadata(original, value, *args, **kwargs):
        data, metadata = original(value, *args, **kwargs)
        return data, {**metadata, "ours": value}

    patches.wrap_display_format(stock.shell, add_metadata)
    stock.execute(code)
    assert [content["metadata"] for content in stock.contents(message_type)] == [{"ours": 5}]


def test_ipython_has_what_startup_py_uses(stock):
    """That file stands alone, so these two uses cannot be in patches.py."""
    assert [Path(folder) for folder in stock.shell.user_ns["_dh"]] == [Path.cwd()]
    hook = mock.Mock(spec=[])
    stock.shell.events.register("pre_run_cell", lambda info: hook())
    stock.execute("1")
    assert hook.called


def test_wrap_run_cell__sees_only_cells_that_do_not_await(stock, spy):
    patches.wrap_run_cell(stock.shell, spy)
    stock.execute("import asyncio")
    assert stock.execute("await asyncio.sleep(0)")["content"]["status"] == "ok"
    assert [call.args for call in spy.calls] == [("import asyncio",)]
    assert "cell_id" in spy.calls[0].kwargs


def test_wrap_transform_cell__is_called_twice_for_a_cell(stock, spy):
    patches.wrap_transform_cell(stock.shell, spy)
    stock.execute("1")
    assert [call.args for call in spy.calls] == [("1",), ("1",)]


def test_is_autoreload_on__only_when_it_covers_every_module(stock):
    found = [patches.is_autoreload_on(stock.shell)]
    for code in ("%load_ext autoreload", "%autoreload 1", "%autoreload 2", "%autoreload 0"):
        assert stock.execute(code)["content"]["status"] == "ok"
        found.append(patches.is_autoreload_on(stock.shell))
    assert found == [False, False, False, True, False]


# The standard library


def test_replace_arguments__is_what_argparse_reads(restore):
    import argparse

    restore(sys, "argv")
    patches.replace_arguments(["script.py", "--top"])
    assert argparse.ArgumentParser().parse_known_args()[1] == ["--top"]


def test_decorate_loop_runners__covers_each_way_to_start_a_loop(restore, spy):
    restore(asyncio, "run")
    restore(asyncio.BaseEventLoop, "run_until_complete")
    restore(asyncio.Runner, "run")
    patches.decorate_loop_runners(spy.decorator)
    assert asyncio.run(asyncio.sleep(0, 5)) == 5
    first_arguments = [call.args[0] for call in spy.calls[:3]]
    assert inspect.iscoroutine(first_arguments[0])
    assert isinstance(first_arguments[1], asyncio.Runner)
    assert isinstance(first_arguments[2], asyncio.BaseEventLoop)


def test_hide_running_loop__lets_another_run_and_then_restores_it():
    async def outer():
        before = (asyncio.get_running_loop(), asyncio.current_task())
        with pytest.raises(RuntimeError):
            asyncio.run(asyncio.sleep(0))
        with patches.hide_running_loop():
            assert asyncio.run(asyncio.sleep(0, 5)) == 5
        await asyncio.sleep(0)
        assert (asyncio.get_running_loop(), asyncio.current_task()) == before

    asyncio.run(outer())


def test_is_nest_asyncio_applied__reads_the_mark_that_it_leaves(monkeypatch):
    import nest_asyncio2

    assert "asyncio._nest_patched = True" in inspect.getsource(nest_asyncio2)
    assert not patches.is_nest_asyncio_applied()
    monkeypatch.setattr(asyncio, "_nest_patched", True, raising=False)
    assert patches.is_nest_asyncio_applied()


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_replace_process_pickler__is_called_before_a_process_exists(restore, monkeypatch, method):
    restore(multiprocessing.reduction, "dump")
    monkeypatch.setattr("multiprocessing.resource_tracker.getfd", lambda: 2)
    patches.replace_process_pickler(mock.Mock(side_effect=pickle.PicklingError))
    with pytest.raises(pickle.PicklingError):
        multiprocessing.get_context(method).Process(target=abs).start()


def test_replace_spawn_pool_pickler__fails_the_call_whose_task_it_refuses(restore):
    restore(multiprocessing.pool.Pool, "_setup_queues")
    patches.replace_spawn_pool_pickler(mock.Mock(side_effect=pickle.PicklingError))
    with multiprocessing.get_context("spawn").Pool(1) as pool, pytest.raises(pickle.PicklingError):
        pool.map(abs, [1])


def test_observe_source_loading__sees_reloads_and_can_refuse_bytecode(tmp_path, monkeypatch):
    loader = importlib.machinery.SourceFileLoader
    monkeypatch.setattr(loader, "path_stats", loader.path_stats)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.syspath_prepend(tmp_path)
    file = tmp_path / "edited.py"
    observer = mock.Mock(return_value=True)
    patches.observe_source_loading(observer)

    def write(text):
        file.write_text(text)
        os.utime(file, (1000, 1000))

    write("value = 1")
    module = importlib.import_module("edited")
    monkeypatch.setitem(sys.modules, "edited", sys.modules.pop("edited"))
    write("value = 2")
    assert importlib.reload(module).value == 1  # the fault that the patch works round
    observer.return_value = False
    assert importlib.reload(module).value == 2
    assert observer.call_args_list.count(mock.call("edited", str(file))) == 3


def test_thread_target_module__names_the_threads_that_write_logs(restore, spy):
    from loguru import logger

    restore(threading.Thread, "start")
    modules = []

    def note(start):
        return lambda thread: (modules.append(patches.thread_target_module(thread)), start(thread))

    patches.decorate_thread_start(note)
    listener = logging.handlers.QueueListener(queue.SimpleQueue())
    listener.start()
    listener.stop()
    logger.remove(logger.add(io.StringIO(), enqueue=True))
    assert modules == ["logging.handlers", "loguru._handler"]


def test_decorate_queue__sees_subclasses_and_the_nowait_calls(restore, spy):
    restore(queue.Queue, "put", "get")
    patches.decorate_queue(spy.decorator, spy.decorator)
    work = queue.PriorityQueue()
    work.put_nowait(5)
    assert work.get_nowait() == 5
    assert [call.args for call in spy.calls if call.args[0] is work] == [(work, 5), (work,)]


def test_replace_breakpoint_hook__is_not_reset_for_each_cell(stock, restore):
    restore(sys, "breakpointhook")
    hook = mock.Mock(return_value=None)
    patches.replace_breakpoint_hook(hook)
    stock.execute("assert __import__('sys').breakpointhook.called is False; breakpoint()")
    assert hook.called


def test_decorate_thread_start__is_needed_as_threads_inherit_no_context(restore, spy):
    restore(threading.Thread, "start")
    variable = ContextVar("variable", default="not inherited")
    variable.set("inherited")
    seen = []
    patches.decorate_thread_start(spy.decorator)
    timer = threading.Timer(0, lambda: seen.append(variable.get()))
    timer.start()
    timer.join()
    assert seen == ["not inherited"]
    assert (timer,) in [call.args for call in spy.calls]


def test_decorate_thread_pool_submit__sees_map_and_asyncio_too(restore, spy):
    restore(ThreadPoolExecutor, "submit")
    patches.decorate_thread_pool_submit(spy.decorator)
    with ThreadPoolExecutor() as pool, contextlib.closing(asyncio.new_event_loop()) as loop:
        assert list(pool.map(abs, [-1])) == [1]
        assert loop.run_until_complete(loop.run_in_executor(pool, abs, -2)) == 2
    assert [call.args for call in spy.calls] == [(pool, abs, -1), (pool, abs, -2)]


def test_call_after_import__waits_until_the_module_has_run(tmp_path, monkeypatch):
    (tmp_path / "a_library.py").write_text("value = 5")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    seen = []

    def note():
        seen.append(sys.modules["a_library"].value)

    patches.call_after_import("a_library", note)
    assert seen == []
    importlib.import_module("a_library")
    patches.call_after_import("a_library", note)
    del sys.modules["a_library"]
    assert seen == [5, 5]


# pytest, pandas and polars


def test_observe_pytest_loading__sees_a_test_module(tmp_path, monkeypatch, restore):
    from _pytest.assertion.rewrite import AssertionRewritingHook

    restore(AssertionRewritingHook, "create_module")
    (tmp_path / "test_observed.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    observer = mock.Mock()
    patches.observe_pytest_loading(observer)
    importlib.import_module("test_observed")
    del sys.modules["test_observed"]
    observer.assert_called_once_with("test_observed", str(tmp_path / "test_observed.py"))


def test_observe_pandas_text__sees_str_with_the_display_options(restore):
    import pandas

    restore(pandas.DataFrame, "to_string")
    observer = mock.Mock()
    patches.observe_pandas_text(observer)
    frame = pandas.DataFrame({"a": [1]})
    text = str(frame)
    ((seen, seen_text, options),) = (call.args for call in observer.call_args_list)
    assert (seen is frame, seen_text) == (True, text)
    assert (options["max_rows"], options["min_rows"], options["max_colwidth"]) == (60, 10, 50)


def test_pandas_cell_texts__are_those_of_a_table():
    import pandas

    frame = pandas.DataFrame(
        {
            "float": [1 / 3, None],
            "date": pandas.to_datetime(["2026-01-02", None]),
            "zoned": pandas.to_datetime(["2026-01-02", None], utc=True),
            "span": pandas.to_timedelta([1, 2], "D"),
            "kind": pandas.Categorical([1, None]),
            "count": pandas.array([1, None], "Int64"),
            "list": [[0] * 50, None],
        }
    )
    for _, column in frame.items():
        lines = column.to_frame().to_string(index=False, header=False, max_colwidth=50).split("\n")
        cells = patches.pandas_cell_texts(column, 50)
        assert [cell.strip()[:40] for cell in cells] == [line.strip()[:40] for line in lines]


def test_observe_polars_text__sees_repr(restore):
    import polars

    restore(polars.DataFrame, "__str__")
    observer = mock.Mock()
    patches.observe_polars_text(observer)
    text = repr(polars.DataFrame({"a": [1]}))
    assert [call.args[1] for call in observer.call_args_list] == [text]


def test_polars_cell_text__follows_the_settings():
    import polars

    series = polars.Series([1 / 3, None])
    with polars.Config(float_precision=2):
        assert [patches.polars_cell_text(series, row, 50) for row in (0, 1)] == ["0.33", "null"]


def test_polars_dtype_text__is_the_name_in_a_header():
    import polars

    assert patches.polars_dtype_text(polars.Series([1.5])) == "f64"


# matplotlib


@pytest.fixture
def pyplot():
    import matplotlib
    from matplotlib import pyplot

    matplotlib.use("Agg")
    yield pyplot
    pyplot.close("all")


def test_decorate_savefig__is_what_pyplot_calls(pyplot, restore, spy, tmp_path):
    restore(pyplot.Figure, "savefig")
    original = patches.decorate_savefig(spy.decorator)
    assert list(inspect.signature(original).parameters)[:2] == ["self", "fname"]
    figure = pyplot.figure(figsize=(1, 1))
    pyplot.savefig(tmp_path / "plot")
    assert [call.args for call in spy.calls] == [(figure, tmp_path / "plot")]
    assert (tmp_path / f"plot.{figure.canvas.get_default_filetype()}").exists()


def test_decorate_figure_show__is_needed_as_it_shows_nothing(stock, pyplot, restore, spy):
    restore(pyplot.Figure, "show")
    patches.decorate_figure_show(spy.decorator)
    figure = stock.shell.user_ns["figure"] = pyplot.figure()
    stock.execute("figure.show()")
    assert ([call.args for call in spy.calls], stock.contents("display_data")) == ([(figure,)], [])


def test_decorate_pyplot__reaches_the_calls_that_libraries_make(pyplot, restore, spy):
    import matplotlib
    from matplotlib_inline import backend_inline

    restore(pyplot, "switch_backend", "close")
    patches.decorate_pyplot("switch_backend", spy.decorator)
    matplotlib.use("svg")
    patches.decorate_pyplot("close", spy.decorator)
    pyplot.figure()
    pyplot.show()
    assert pyplot.get_fignums(), "upstream closes what it has shown"
    backend_inline.show(close=True)
    assert [call.args for call in spy.calls] == [("svg",), ("all",)]


def test_open_figures__ends_with_the_current_one(pyplot):
    first, second = pyplot.figure(), pyplot.figure()
    pyplot.figure(first.number)
    assert patches.open_figures() == [second, first]


def test_observe_figure_changes__sees_a_change_but_not_a_redraw(pyplot):
    (line,) = pyplot.plot([1, 2])
    changed = []
    patches.observe_figure_changes(pyplot.gcf(), changed.append)
    pyplot.draw()
    assert changed == []
    line.set_color("red")
    assert set(changed) == {pyplot.gcf()}


def test_call_before_text_layout__comes_before_a_text_is_measured(pyplot, restore):
    restore(pyplot.Text, "_get_layout")
    text = pyplot.figtext(0, 0, "iiii")
    narrow = text.get_window_extent().width
    patches.call_before_text_layout(lambda found: found.set_fontfamily("monospace"))
    assert text.get_window_extent().width > narrow


def test_decorate_missing_glyph_warning__gets_the_code_point(pyplot, restore, spy):
    restore(sys.modules["matplotlib._text_helpers"], "warn_on_missing_glyph")
    patches.decorate_missing_glyph_warning(spy.decorator)
    pyplot.figtext(0, 0, "a中").get_window_extent()
    assert {call.args[0] for call in spy.calls} == {ord("中")}


def test_filter_font_log__knows_the_loggers(pyplot, monkeypatch):
    for name in ("matplotlib.font_manager", "matplotlib.mathtext"):
        monkeypatch.setattr(logging.getLogger(name), "filters", [])
    records = []
    patches.filter_font_log(records.append)
    pyplot.figtext(0, 0, "$中$", family="No Such Font").get_window_extent()
    assert {"No Such Font", ord("中")} <= {
        record.args[-1] for record in records if record.levelno == logging.WARNING
    }


def test_is_colorbar__knows_axes_that_the_code_made(pyplot):
    _, (plot, bar) = pyplot.subplots(2)
    pyplot.colorbar(plot.imshow([[1, 2]]), cax=bar)
    assert (patches.is_colorbar(plot), patches.is_colorbar(bar)) == (False, True)


def test_points_in_3d__are_not_projected(pyplot):
    from mpl_toolkits.mplot3d import art3d

    axes = pyplot.subplot(projection="3d")
    points = [[1, 2, 3], [4, 5, 6], [7, 8, 0]]
    columns = list(zip(*points, strict=True))
    artists = [
        axes.scatter(*columns),
        *axes.plot(*columns),
        art3d.Line3DCollection([points]),
        art3d.Poly3DCollection([points]),
    ]
    (bar,) = axes.bar([1], [9], zs=5, zdir="y")
    pyplot.draw()
    assert [patches.points_in_3d(artist).tolist() for artist in artists] == [points] * 4
    assert patches.points_in_3d(bar).max(axis=0).tolist() == [1.4, 5, 9]


def test_figure_title__is_the_suptitle(pyplot):
    figure = pyplot.figure()
    assert patches.figure_title(figure) == ""
    figure.suptitle("Both")
    assert patches.figure_title(figure) == "Both"


# Plotly


def test_replace_plotly_browsers__displays_the_chart(stock, monkeypatch):
    import plotly.io

    opened = mock.Mock()
    monkeypatch.setattr("plotly.io._base_renderers.open_html_in_browser", opened)
    renderers = plotly.io.renderers
    for name, value in list(vars(renderers).items()):
        monkeypatch.setattr(renderers, name, dict(value) if isinstance(value, dict) else value)
    renderers.default = "browser"
    patches.replace_plotly_browsers()
    stock.execute("import plotly.io\nplotly.io.show({'data': [{'y': [1]}]})")
    (shown,) = stock.contents("display_data")
    assert (list(shown["data"]), opened.called) == (["application/vnd.plotly.v1+json"], False)


# Pickles


def test_forget_pickled_classes__makes_loading_build_a_new_one():
    colour = enum.Enum("Colour", "RED", module="__main__")
    data = cloudpickle.dumps(colour)
    assert pickle.loads(data) is colour, "upstream builds a new class by itself"
    patches.forget_pickled_classes(cloudpickle)
    assert pickle.loads(data) is not colour


def test_virtual_subclasses__lists_the_registered_ones():
    shape = abc.ABCMeta("Shape", (), {})
    shape.register(int)
    assert patches.virtual_subclasses(shape) == [int]


def test_stepwise_unpickler__has_a_stack_of_marks_and_a_memo():
    unpickler = patches.stepwise_unpickler()(io.BytesIO(pickle.dumps([1, 2], 5)))
    assert unpickler.load() == [1, 2]
    assert (unpickler.stack, unpickler.metastack, unpickler.memo) == ([], [], {0: [1, 2]})


def test_wrap_opcodes__wraps_the_steps_of_one_unpickler():
    data = pickle.dumps((1, 2), 5)
    wrapped, other = (patches.stepwise_unpickler()(io.BytesIO(data)) for _ in range(2))
    opcodes = []
    patches.wrap_opcodes(
        wrapped, [pickle.TUPLE2], lambda step, opcode, owner: opcodes.append(opcode) or step(owner)
    )
    assert (wrapped.load(), other.load(), opcodes) == ((1, 2), (1, 2), [pickle.TUPLE2])


# Pillow


def test_prefer_ipython_image_viewer__puts_it_before_a_desktop_program(stock, monkeypatch):
    from PIL import ImageShow

    desktop = mock.Mock(spec=ImageShow.Viewer)
    monkeypatch.setattr(ImageShow, "_viewers", [desktop])
    patches.prefer_ipython_image_viewer()
    stock.execute("from PIL import Image\nImage.new('RGB', (2, 2)).show()")
    (shown,) = stock.contents("display_data")
    assert ("image/png" in shown["data"], desktop.show.called) == (True, False)
