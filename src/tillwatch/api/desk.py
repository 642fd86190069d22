"""Where requests wait for the engine. Those that arrive together are decided together."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tillwatch.api.metrics import Metrics
from tillwatch.live import Service, StoreError
from tillwatch.live.messages import Later
from tillwatch.live.service import Request, Result

MOST_WAITING, FULL_BATCH = 4096, 256
TURNS_TO_READ = 3  # of the event loop, from bytes in a socket to a request in the queue
NOT_READY = "the service is not ready: it is standing by, or catching up with its store."


class Desk:
    """A batch runs in the event loop. Meanwhile the next one gathers in the sockets.

    On a thread of its own it would fight the loop for the interpreter at every array operation.
    """

    def __init__(self, service: Service, metrics: Metrics) -> None:
        self._service, self._metrics = service, metrics
        self._requests: list[Request] = []
        self._callers: list[tuple[asyncio.Future[list[Result]], int]] = []
        self._replays = ThreadPoolExecutor(1, "tillwatch-replay")

    def submit(self, requests: Sequence[Request]) -> asyncio.Future[list[Result]]:
        if len(self._requests) + len(requests) > MOST_WAITING:
            raise StoreError(f"the queue is full: {MOST_WAITING:,} events wait. Try again shortly.")
        loop = asyncio.get_running_loop()
        if not self._callers:
            loop.call_soon(self._gather, 0, 0)
        results = loop.create_future()
        self._requests += requests
        self._callers.append((results, len(requests)))
        return results

    def _gather(self, seen: int, quiet_turns: int) -> None:
        """Take in what the sockets hold already, without ever waiting for more."""
        waiting = len(self._requests)
        quiet_turns = quiet_turns + 1 if waiting == seen else 0
        if quiet_turns < TURNS_TO_READ and waiting < FULL_BATCH:
            asyncio.get_running_loop().call_soon(self._gather, waiting, quiet_turns)
        else:
            self._decide()

    def _decide(self) -> None:
        requests, callers = self._requests, self._callers
        self._requests, self._callers = [], []
        results: Sequence[Result | Later] = [StoreError(NOT_READY)] * len(requests)
        try:
            if self._service.is_ready:
                results = self._service.begin(requests)
                self._metrics.count(results)
        finally:
            start = 0
            for caller, size in callers:
                self._answer(caller, results[start : start + size])
                start += size

    def _answer(
        self, caller: asyncio.Future[list[Result]], results: Sequence[Result | Later]
    ) -> None:
        """An id that the model was trained on replays its history, which no other waits for."""
        if caller.done():
            return
        if any(isinstance(result, Later) for result in results):
            late = caller.get_loop().run_in_executor(self._replays, self._service.finish, results)
            late.add_done_callback(lambda _: self._answer(caller, late.result()))
        else:
            caller.set_result(self._service.finish(results))
