"""Runs jobs in another process, so that a crash, a hang or a hunger for memory costs only the job that caused it."""

import multiprocessing
import resource
import signal
import traceback
from typing import NamedTuple


class Outcome(NamedTuple):
    kind: str
    detail: str = ""


def in_short(error, length=300):
    return " ".join(str(error).split())[:length]


def work(function, jobs, connection, seconds, gigabytes):
    resource.setrlimit(resource.RLIMIT_AS, (gigabytes << 30, gigabytes << 30))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for job in jobs:
        signal.setitimer(signal.ITIMER_PROF, seconds)  # It counts CPU time, so the load of the machine does not matter.
        try:
            connection.send(function(job))
        except Exception:  # noqa: BLE001
            connection.send(Outcome("crashed", traceback.format_exc(-3)))


def outcomes(function, jobs, seconds=30, gigabytes=4):
    """Yields each job with the Outcome that the function gives for it, or else with "crashed" or "hung"."""
    jobs = list(jobs)
    while jobs:
        ours, theirs = multiprocessing.Pipe(duplex=False)
        arguments = (function, jobs, theirs, seconds, gigabytes)
        worker = multiprocessing.get_context("fork").Process(target=work, args=arguments)
        worker.start()
        theirs.close()
        try:
            while jobs and ours.poll(30 * seconds):  # A deadlock takes no CPU time.
                outcome = ours.recv()
                yield jobs.pop(0), outcome
        except EOFError:
            worker.join()
        finally:
            worker.kill()
            worker.join()
        if jobs and worker.exitcode in (-signal.SIGPROF, -signal.SIGKILL):
            yield jobs.pop(0), Outcome("hung", f"no answer in {seconds} s")
        elif jobs:
            yield jobs.pop(0), Outcome("crashed", f"exit status {worker.exitcode}")
