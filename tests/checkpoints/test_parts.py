"""How parts are stored and read back, without a kernel."""

import contextlib
import random
import socket
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_exec_agent.checkpoints.history import History, Lease
from jupyter_exec_agent.checkpoints.part_writer import KnownParts
from jupyter_exec_agent.checkpoints.transfer import PartReader
from jupyter_exec_agent.errors import TooLarge
from jupyter_exec_agent.inkernel.part_sender import PartSender, StreamPart
from jupyter_exec_agent.inkernel.protocol import BLOCK_BYTES, FRAME, OPEN_PART, PART_DATA
from jupyter_exec_agent.inkernel.unpickling import Parts
from jupyter_exec_agent.record.store import Store
from jupyter_exec_agent.settings import ExecAgentSettings

ORIGINAL = random.Random(1).randbytes(34 * BLOCK_BYTES + 5)
LIMIT = 2**30


@contextlib.contextmanager
def open_history(folder, quota=LIMIT):
    with contextlib.closing(Store(folder)) as store:
        yield History(store, ExecAgentSettings(history_max_bytes=quota))


def receive(lease, known, send_all):
    """The parts that the server makes of what `send_all` sends with the function that it gets."""
    ours, theirs = socket.socketpair()

    def send():
        with theirs, contextlib.suppress(OSError):
            send_all(lambda header, data: theirs.sendall(header + bytes(data)))

    sending = threading.Thread(target=send)
    sending.start()
    try:
        with ours:
            return PartReader(lease, known, LIMIT).read(ours)
    finally:
        sending.join()


def store_part(lease, known, content, as_stream=False):
    def send_all(send):
        sender = PartSender(send, LIMIT)
        sender.label = "table"
        if as_stream:
            stream = StreamPart(sender, "table 1")
            stream.write(memoryview(content))
            stream.close()
        else:
            sender.send_buffer(content)

    (part,) = receive(lease, known, send_all)
    return part


offsets = st.integers(0, len(ORIGINAL) - 1)


@settings(max_examples=12)
@given(
    changes=st.lists(offsets, max_size=4),
    length=st.sampled_from([len(ORIGINAL)] * 3 + [0, BLOCK_BYTES, 3 * BLOCK_BYTES, 2**25]),
    as_stream=st.booleans(),
    start=offsets,
)
def test_any_change_reads_back_and_a_small_one_costs_little(
    tmp_path_factory, changes, length, as_stream, start
):
    changed = bytearray(ORIGINAL)
    for offset in changes:
        changed[offset] ^= 1
    changed = bytes(changed[:length].ljust(length))
    folder = tmp_path_factory.mktemp("parts")
    with open_history(folder) as history:
        lease, known = Lease(history), KnownParts([])
        store_part(lease, known, ORIGINAL)
        before = history.blobs.used_bytes
        part = store_part(lease, known, changed, as_stream)

        parts = Parts(str(folder / "blobs"), [part])
        start = min(start, length)
        assert bytes(parts.read(part["number"])) == changed
        assert bytes(parts.read(part["number"], start)) == changed[start:]
        if length == len(ORIGINAL) and len(changes) <= 2:
            assert history.blobs.used_bytes - before <= len(changes) * BLOCK_BYTES
        lease.end()
        assert (history.blobs.used_bytes, list((folder / "blobs").iterdir())) == (0, [])


def test_a_part_that_breaks_off_or_passes_the_quota_leaves_nothing(tmp_path):
    def break_off(send):
        PartSender(send, LIMIT).open(1, "table", 3 * BLOCK_BYTES)
        send(FRAME.pack(PART_DATA, 1, BLOCK_BYTES), ORIGINAL[:BLOCK_BYTES])
        send(FRAME.pack(PART_DATA, 1, BLOCK_BYTES), b"the kernel dies")

    with open_history(tmp_path, quota=4 * BLOCK_BYTES) as history:
        lease = Lease(history)
        assert receive(lease, KnownParts([]), break_off) == []
        with pytest.raises(TooLarge):
            store_part(lease, KnownParts([]), ORIGINAL, as_stream=True)
        assert list((tmp_path / "blobs").iterdir()) == []
        assert store_part(lease, KnownParts([]), ORIGINAL[: 4 * BLOCK_BYTES])


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (PART_DATA, b"of no part"),
        (9, b""),
        (OPEN_PART, b"\xff"),
        (OPEN_PART, b'{"label": "a", "size": 99999999999999}'),
    ],
)
def test_frames_that_no_save_sends_are_refused(tmp_path, kind, data):
    with open_history(tmp_path) as history, pytest.raises(ValueError, match=r"(?i)part|json"):
        receive(
            Lease(history), KnownParts([]), lambda send: send(FRAME.pack(kind, 1, len(data)), data)
        )
