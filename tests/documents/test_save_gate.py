"""The order of Jupyter's saves and our readings, without a server."""

import asyncio
from types import SimpleNamespace

from jupyter_exec_agent.documents.save_gate import SaveGate


def test_no_reading_overlaps_a_save_and_a_waiting_save_goes_first():
    events = []

    async def work(name):
        events.append(f"{name} begins")
        for _ in range(10):
            await asyncio.sleep(0)
        events.append(f"{name} ends")
        return name

    async def play():
        gate, contents = SaveGate(), SimpleNamespace(save=work)
        gate.watch(contents)

        async def read(name):
            async with gate.reading():
                return await work(name)

        return await asyncio.gather(read("first"), contents.save("save"), read("second"))

    names = asyncio.run(play())
    assert events == [f"{name} {step}" for name in names for step in ("begins", "ends")]
    assert names == ["first", "save", "second"]
