"""A call stops its run if it is cancelled, and otherwise does not keep that run in memory."""

import asyncio
import weakref

from jupyter_exec_agent.operations import Call


class Run:
    is_stopped = False

    def stop(self):
        self.is_stopped = True


def test_a_call_holds_its_run_only_while_it_waits():
    async def scenario():
        call = Call(None, None, "", cancellation=asyncio.Future())
        ended, waiting = Run(), Run()
        with call.on_cancel(ended.stop):
            pass
        reference = weakref.ref(ended)
        del ended
        assert reference() is None

        with call.on_cancel(waiting.stop):
            call.cancellation.set_result(None)
            await asyncio.sleep(0)
        assert waiting.is_stopped

    asyncio.run(scenario())
