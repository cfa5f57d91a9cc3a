"""Spreads numbered pieces of work over forked processes, and outlives the death of one."""

from __future__ import annotations

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Generic, TypeVar, cast

Result = TypeVar("Result")


@dataclass(frozen=True)
class Death:
    """Stands for the result of a piece whose worker died."""

    cause: str


class _Worker(Generic[Result]):
    def __init__(self, work: Callable[[int], Result], siblings: list[Connection]) -> None:
        context = multiprocessing.get_context("fork")
        self.connection, far_end = context.Pipe()
        self.piece = -1
        inherited = [self.connection, *siblings]
        self._process = context.Process(target=_serve, args=(work, far_end, inherited), daemon=True)
        self._process.start()
        far_end.close()

    def start(self, piece: int) -> None:
        self.piece = piece
        with suppress(OSError):  # if it is dead, `result` says so
            self.connection.send(piece)

    def result(self) -> Result | Death:
        try:
            return cast(Result, self.connection.recv())
        except (EOFError, OSError):
            self._process.join()
        status = self._process.exitcode or 0
        return Death(signal.strsignal(-status) or "" if status < 0 else f"exit status {status}")

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


def _serve(
    work: Callable[[int], object], connection: Connection, inherited: list[Connection]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for other in inherited:  # or the parent's death would not close this worker's pipe
        other.close()
    with suppress(EOFError, OSError):
        while True:
            connection.send(work(connection.recv()))


def run_forked(
    work: Callable[[int], Result], count: int, jobs: int
) -> Generator[tuple[int, Result | Death], None, None]:
    """Yields each piece's number and result as it is ready.

    Each worker takes a run of neighbours, since those share their look-ups.
    """
    shares = [deque(range(count * job // jobs, count * (job + 1) // jobs)) for job in range(jobs)]
    workers: dict[Connection, tuple[_Worker[Result], deque[int]]] = {}

    def assign(worker: _Worker[Result] | None, share: deque[int]) -> None:
        if not share:
            _steal(share, max(shares, key=len))
        if share:
            worker = worker or _Worker(work, list(workers))
            workers[worker.connection] = worker, share
            worker.start(share.popleft())
        elif worker:
            workers.pop(worker.connection)[0].stop()

    try:
        for share in shares:
            assign(None, share)
        while workers:
            for connection in cast(list[Connection], wait(workers)):
                worker, share = workers[connection]
                piece, result = worker.piece, worker.result()
                if isinstance(result, Death):
                    workers.pop(connection)[0].stop()
                assign(None if isinstance(result, Death) else worker, share)
                yield piece, result
    finally:
        for worker, _ in workers.values():
            worker.stop()


def _steal(empty: deque[int], longest: deque[int]) -> None:
    for _ in range((len(longest) + 1) // 2):
        empty.appendleft(longest.pop())
