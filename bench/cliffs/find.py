"""Looks for cliffs: random pipelines on which the automatic schedule takes over twice the time of a rival.

The rivals are the best of 50 random legal schedules, and the same loops in C. All run on one thread, in turns.
"""

import argparse
import contextlib
import json
import math
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import in_c
import in_taut
import numpy as np
from pipelines import Pipeline, random_pipeline

import taut

RANDOM_SCHEDULES, CLIFF, MOST_CLIFFS = 50, 2, 0.01
# Shorter times say more about the cost of a call than about its loops.
LEAST_SECONDS = 2e-6


def best_seconds(run: Callable[..., Any], arrays: list[Any], repeats: int) -> float:
    """By this thread's clock, so that other work on the machine counts for less."""
    best = math.inf
    for _ in range(repeats):
        start = time.thread_time()
        run(*arrays)
        best = min(best, time.thread_time() - start)
        if best > 0.02:
            break
    return max(best, LEAST_SECONDS)


class Contest:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.inputs, self.tensors = in_taut.define(pipeline)
        numbers = np.random.default_rng(0)
        shapes = [stage.operand for stage in pipeline.stages if stage.operand] + [pipeline.stages[-1].shape]
        self.arrays = [numbers.integers(0, 256, pipeline.shape).astype(pipeline.dtype)]
        self.arrays += [numbers.random(shape, np.float32) for shape in shapes]

    def built(self, s: taut.Schedule) -> taut.Kernel:
        return taut.build(s, [*self.inputs, self.tensors[-1]], threads=1)

    def automatic(self) -> taut.Kernel:
        s = taut.Schedule([self.tensors[-1]])
        taut.auto_schedule(s)
        return self.built(s)

    def random(self, number: int) -> taut.Kernel:
        return self.built(in_taut.random_schedule(self.pipeline, self.tensors, random.Random(number)))

    def best_random(self) -> int:
        seconds: dict[int, float] = {}
        number = 0
        while len(seconds) < RANDOM_SCHEDULES:
            with contextlib.suppress(taut.Error):
                seconds[number] = best_seconds(self.random(number), self.arrays, 3)
            number += 1
        return min(seconds, key=lambda number: seconds[number])

    def agree(self, a: Callable[..., Any], b: Callable[..., Any]) -> bool:
        results = [np.full_like(self.arrays[-1], np.nan) for _ in range(2)]
        a(*self.arrays[:-1], results[0])
        b(*self.arrays[:-1], results[1])
        return np.allclose(results[0], results[1], rtol=1e-2)  # C's long sums have one running total.

    def race(self, best_random: int) -> list[float]:
        """The times of the automatic schedule, the random one and C, once their results have agreed."""
        runs: list[Callable[..., Any]] = [self.automatic(), self.random(best_random), in_c.compiled(self.pipeline)]
        if not self.agree(runs[0], runs[2]):  # GCC 12 gets some masked loads wrong.
            print(f"C at -O3 gives another result, so -O1 takes its place: {self.pipeline}", file=sys.stderr)
            runs[2] = in_c.compiled(self.pipeline, "-O1")
        if not all(self.agree(runs[0], rival) for rival in runs[1:]):
            sys.exit(f"The results differ: {self.pipeline}")
        turns = [[best_seconds(run, self.arrays, 4) for run in runs] for _ in range(4)]
        return [min(times) for times in zip(*turns, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=500, help="how many pipelines; by default 500")
    parser.add_argument("first", type=int, nargs="?", default=0, help="the seed of the first")
    parser.add_argument("--check", action="store_true", help="fail if over 1%% are cliffs")
    parser.add_argument("--all", action="store_true", help="list every pipeline, and not just the cliffs")
    parser.add_argument("--rivals", type=Path, help="a file that keeps the best random schedules for later runs")
    arguments = parser.parse_args()
    if arguments.count < 1:
        parser.error("the count must be at least 1")
    rivals = json.loads(arguments.rivals.read_text()) if arguments.rivals and arguments.rivals.exists() else {}

    ratios = []
    for seed in range(arguments.first, arguments.first + arguments.count):
        contest = Contest(random_pipeline(seed))
        name = str(contest.pipeline)
        if (key := f"{seed} {name}") not in rivals:
            rivals[key] = contest.best_random()
            if arguments.rivals:
                arguments.rivals.write_text(json.dumps(rivals, indent=0))
        own, by_chance, by_c = contest.race(rivals[key])
        ratios.append(own / min(by_chance, by_c))
        if arguments.all or ratios[-1] > CLIFF:
            print(
                f"{seed:4} {own * 1e6:6.0f} us {own / by_chance:5.2f}x random {own / by_c:5.2f}x C  {name}", flush=True
            )
    cliffs = sum(ratio > CLIFF for ratio in ratios)
    print(f"{cliffs} of {len(ratios)} are cliffs. Together: {statistics.geometric_mean(ratios):.2f}x the better rival.")
    return int(arguments.check and cliffs > MOST_CLIFFS * len(ratios))


if __name__ == "__main__":
    sys.exit(main())
