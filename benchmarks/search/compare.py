"""Replays each strategy on a folder of recorded spaces, and prints the tables of docs/design/search.md.

A figure is the median over seeds of the measurements needed to come within 5% of a space's best time. Files with the
same heading are each other's priors.
"""

import argparse
import csv
import json
import math
import random
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from statistics import geometric_mean, median

import plot

STRATEGIES = ["bayes", "xgboost", "genetic", "random", "grid"]
WITHIN = 1.05
MOST_TRIALS = 256  # a run that is not there by then counts as twice as many
PLOTTED_TRIALS = 128


@dataclass
class Space:
    path: Path
    heading: list[str]
    rows: list[dict[str, str]]
    times: list[float]


def read_space(path: Path) -> Space:
    rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
    return Space(path, list(rows[0]), rows, [float(row["time_ms"] or "inf") for row in rows])


def shuffle(times: list[float], seed: int) -> list[float]:
    return random.Random(seed).sample(times, len(times))


def reverse(times: list[float], _seed: int) -> list[float]:
    ascending = sorted(filter(math.isfinite, times))
    opposite = dict(zip(ascending, reversed(ascending), strict=True))
    return [opposite.get(time, time) for time in times]


Distortion = Callable[[list[float], int], list[float]]
DISTORTIONS: dict[str, Distortion] = {"true": lambda times, _: times, "shuffled": shuffle, "reversed": reverse}


def write_prior(space: Space, times: list[float], folder: Path) -> Path:
    path = folder / space.path.name
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, space.heading)
        writer.writeheader()
        for row, time in zip(space.rows, times, strict=True):
            writer.writerow(row | {"time_ms": time if math.isfinite(time) else ""})
    return path


def replay(tune: str, space: Space, flags: list[str]) -> list[float]:
    """The best time so far after each measurement, over the space's best."""
    output = subprocess.run([tune, "replay", space.path, "--json", *flags], stdout=subprocess.PIPE, check=True).stdout
    best = min(space.times)
    return list(accumulate((space.times[row] / best for row in json.loads(output)["rows"]), min))


def needed(tune: str, space: Space, flags: list[str], start: Sequence[float] = ()) -> int:
    """`start` is the beginning of the same run, which may already hold the answer."""
    if not start or start[-1] > WITHIN:
        start = replay(tune, space, [*flags, f"--trials={MOST_TRIALS}", f"--stop-within={WITHIN}"])
    return len([ratio for ratio in start if ratio > WITHIN]) + 1 if start[-1] <= WITHIN else 2 * MOST_TRIALS


def needed_with_priors(tune: str, space: Space, priors: list[Space], distort: Distortion, seed: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        paths = [write_prior(prior, distort(prior.times, seed), Path(folder)) for prior in priors]
        return needed(tune, space, [f"--seed={seed}", *(f"--prior={path}" for path in paths)])


def print_table(columns: list[str], rows: dict[str, list[float]]) -> None:
    means = [geometric_mean(column) for column in zip(*rows.values(), strict=True)]
    print("| Space |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for name, figures in rows.items():
        print(f"| {name} |", " | ".join(f"{n:.0f}" if n <= MOST_TRIALS else f">{MOST_TRIALS}" for n in figures), "|")
    print("| geometric mean |", " | ".join(f"{mean:.1f}" for mean in means), "|\n", flush=True)


def compare_strategies(tune: str, spaces: list[Space], seeds: range, svg: Path | None) -> None:
    table: dict[str, list[float]] = {space.path.stem: [] for space in spaces}
    lines = {}
    for strategy in STRATEGIES:
        runs = [[f"--strategy={strategy}", f"--seed={seed}"] for seed in seeds]
        medians = []
        for space in spaces:
            curves = [replay(tune, space, [*flags, f"--trials={PLOTTED_TRIALS}"]) if svg else [] for flags in runs]
            table[space.path.stem].append(median(needed(tune, space, *run) for run in zip(runs, curves, strict=True)))
            medians.append([median(ratios) for ratios in zip(*curves, strict=True)])
        lines[strategy] = [geometric_mean(ratios) for ratios in zip(*medians, strict=False)]
    print_table(STRATEGIES, table)
    if svg:
        svg.write_text(plot.best_so_far(lines))


def compare_priors(tune: str, spaces: list[Space], seeds: range) -> None:
    table = {}
    for space in spaces:
        if priors := [other for other in spaces if other is not space and other.heading == space.heading]:
            table[space.path.stem] = [median(needed(tune, space, [f"--seed={seed}"]) for seed in seeds)] + [
                median(needed_with_priors(tune, space, priors, distort, seed) for seed in seeds)
                for distort in DISTORTIONS.values()
            ]
    print_table(["no prior", *DISTORTIONS], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of CSV files, as tune replay reads them")
    parser.add_argument("--tune", default="build/bin/tune")
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--priors", action="store_true", help="compare priors, and not strategies")
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="also plot the strategies' best so far")
    options = parser.parse_args()
    spaces = [read_space(path) for path in sorted(options.folder.glob("*.csv"))]
    if not spaces:
        parser.error(f"{options.folder} has no CSV file")
    if options.priors:
        compare_priors(options.tune, spaces, range(options.seeds))
    else:
        compare_strategies(options.tune, spaces, range(options.seeds), options.plot)


if __name__ == "__main__":
    main()
