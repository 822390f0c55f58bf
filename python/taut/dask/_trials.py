"""The trials of a search as Dask tasks. `taut.tune(..., cluster=client)` makes one of these."""

import functools
import math
import pickle
import threading
from collections.abc import Sequence
from typing import Any

import cloudpickle
import distributed

import taut
from taut._core import _TrialTimer, _tuned_machine

_TRIALS_PER_WORKER = 3  # In one batch. More would keep workers busier, but each would vary an older best.
_timing = threading.Lock()  # Two trials in one process would slow each other.


@functools.lru_cache(maxsize=16)
def _timer_of(problem: bytes) -> _TrialTimer:
    return _TrialTimer(*pickle.loads(problem))


def _run_trial(problem: bytes, best: taut.Trace, trace: taut.Trace) -> float:
    with _timing:
        return _timer_of(problem)(best, trace)


def _machine_of_worker(threads: int) -> tuple[str, int]:
    return _tuned_machine(threads)


class Trials:
    def __init__(self, client: Any, threads: int) -> None:
        if not isinstance(client, distributed.Client):
            raise taut.Error(f"the cluster is a {type(client).__name__}", hint="give a distributed.Client")
        self._client = client
        self._machine = _tuned_machine(threads)
        self._machines: dict[str, Any] = {}  # By address.
        self._problems: dict[int, Any] = {}
        self._workers()

    def _workers(self) -> list[str]:
        """Those whose times hold here too: they have this CPU, and as many threads."""
        present = list(self._client.nthreads())
        if new := [address for address in present if address not in self._machines]:
            self._machines |= self._client.run(_machine_of_worker, self._machine[1], workers=new, on_error="return")
        if fit := [address for address in present if self._machines.get(address) == self._machine]:
            return fit
        others = sorted({str(self._machines.get(address)) for address in present})
        raise taut.Error(
            f"no worker has this CPU, {self._machine[0]}, and {self._machine[1]} threads for a kernel",
            f"the workers have: {', '.join(others)}" if others else "the cluster has no workers",
            "add one that has, or tune without the cluster",
        )

    def batch(self) -> int:
        return _TRIALS_PER_WORKER * len(self._workers())

    def knows(self, identity: int) -> bool:
        return identity in self._problems

    def learn(self, identity: int, fields: Any) -> None:
        """The problem is a task's result, so that the cluster can make it again if its worker is lost."""
        self._problems[identity] = self._client.submit(bytes, cloudpickle.dumps(fields), pure=False)

    def time(self, identity: int, best: taut.Trace, traces: Sequence[taut.Trace]) -> list[float]:
        """The time of each trace, where that of `best` is 1."""
        workers = self._workers()
        problem = self._problems[identity]
        # Each is bound to one worker, since Dask would rather queue them all where the problem already is.
        places = [workers[k % len(workers)] for k in range(len(traces))]
        futures = [
            self._client.submit(_run_trial, problem, best, trace, workers=[place], pure=False)
            for trace, place in zip(traces, places, strict=True)
        ]
        times, lost = [], set()
        for trace, future, place in zip(traces, futures, places, strict=True):
            if (seconds := self._result(future, place)) is None:
                # The first that a lost worker owes was in its hand, and may be what killed it. The others had not begun.
                seconds = self.time(identity, best, [trace])[0] if place in lost else math.inf
                lost.add(place)
            times.append(seconds)
        return times

    def _result(self, future: Any, worker: str) -> float | None:
        """None if its worker is lost."""
        while True:
            try:
                return float(future.result(timeout=0.25))
            except distributed.KilledWorker:
                return None
            except distributed.TimeoutError:
                if worker not in self._client.nthreads():
                    future.cancel()
                    return None
