"""Sockets that never run dry leave the event loop, and quiet sockets, their turns."""

import asyncio
from unittest import mock

from jupyter_exec_agent.kernels import read_queue


def test_many_floods_are_read_in_turns_and_one_slice_at_a_time():
    reads = []

    def flood(name):
        def read(secs):
            reads.append(name)
            return len(reads) < 100

        return read

    async def scenario():
        queue = read_queue.ReadQueue.of_running_loop()
        for name in range(32):
            queue.read_now(flood(name))
        queue.read_now(lambda secs: reads.append("quiet"))
        for _ in range(200):
            before = len(reads)
            await asyncio.sleep(0)
            assert len(reads) - before <= 1

    with mock.patch.object(read_queue, "time") as clock:
        clock.monotonic = lambda: len(reads)  # each read takes a second
        asyncio.run(scenario())
    assert reads[:35] == [0, *range(32), "quiet", 0]
    assert len(reads) > 100
