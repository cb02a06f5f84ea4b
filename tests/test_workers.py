"""Long jobs take turns, quick ones do not wait, and cancelled ones really end."""

import asyncio
import threading

import pytest

from jupyter_exec_agent.workers import WorkerPool, check_cancelled


def spin(progress, index, stop):
    try:
        while not stop.wait(0.001):
            check_cancelled()
            progress[index] += 1
    finally:
        progress[index] = None


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def test_every_long_job_keeps_advancing_and_all_can_be_cancelled():
    async def story():
        pool, progress, stop = WorkerPool("test"), [0] * 6, threading.Event()
        jobs = [asyncio.create_task(pool.run(spin, progress, index, stop)) for index in range(6)]
        try:
            await until(lambda: min(progress) > 120)  # more than two time slices can hold
            assert await pool.run(sum, [1, 2]) == 3
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs, timeout=60)
            assert [job.cancelled() for job in jobs] == [True] * 6
            assert progress == [None] * 6
        finally:
            stop.set()

    asyncio.run(story())


def test_a_job_that_is_cancelled_in_the_queue_never_starts():
    async def story():
        pool, release, started = WorkerPool("test"), threading.Event(), []
        holders = [asyncio.create_task(pool.run(release.wait, 60)) for _ in range(16)]
        queued = asyncio.create_task(pool.run(started.append, True))
        await asyncio.sleep(0)
        queued.cancel()
        await asyncio.wait([queued])
        release.set()
        await asyncio.gather(*holders)
        assert started == []

    asyncio.run(story())


def test_a_jobs_error_reaches_its_caller():
    with pytest.raises(ZeroDivisionError):
        asyncio.run(WorkerPool("test").run(divmod, 1, 0))
