"""Times whole models in ONNX Runtime, on its own kernels and on qtune's. docs/guides/infer.md has the method."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

Feed = dict[str, Any]

WARM_UP_S = 0.25
RUNS_PER_TURN = 5


def open_session(model: Path, threads: int, library: str | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if library:
        options.register_custom_ops_library(library)
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def invent_inputs(session: ort.InferenceSession, dims: dict[str, int]) -> Feed:
    """Floats are normal. Integers are 1, which is a valid token and a mask that hides nothing."""
    feed = {}
    for tensor in session.get_inputs():
        shape = [extent if isinstance(extent, int) else dims.get(extent, 1) for extent in tensor.shape]
        dtype = np.dtype({"tensor(float)": "float32"}.get(tensor.type, tensor.type[len("tensor(") : -1]))
        values = np.random.default_rng(0).standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
        feed[tensor.name] = values.astype(dtype)
    return feed


def time_ms(session: ort.InferenceSession, feed: Feed) -> float:
    start = time.perf_counter()
    session.run(None, feed)
    return 1000 * (time.perf_counter() - start)


def turn_ms(session: ort.InferenceSession, feed: Feed) -> float:
    """The first runs are left out: the other session's threads still spin, and this one's wake up."""
    deadline = time.perf_counter() + WARM_UP_S
    while time.perf_counter() < deadline:
        session.run(None, feed)
    return statistics.median(time_ms(session, feed) for _ in range(RUNS_PER_TURN))


def compare(model: Path, folder: Path, arguments: argparse.Namespace) -> str:
    stock = open_session(model, arguments.threads)
    feed = invent_inputs(stock, {name: int(size) for name, size in (dim.rsplit("=", 1) for dim in arguments.dim)})
    np.savez(folder / "in.npz", **feed)
    command = [arguments.tune, "infer", model, "--target=cpu", f"--threads={arguments.threads}", "--json"]
    command += ["--inputs", folder / "in.npz", "-o", folder / "out.npz", "--save", folder / "tuned.onnx"]
    command += ["--db", arguments.db] if arguments.db else []
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode != 0:
        sys.exit(finished.returncode)
    result = json.loads(finished.stdout)
    tuned = open_session(folder / "tuned.onnx", arguments.threads, result["library"])

    rounds = [(turn_ms(stock, feed), turn_ms(tuned, feed)) for _ in range(arguments.rounds)]
    stock_ms, tuned_ms = map(statistics.median, zip(*rounds, strict=True))
    ratios = [theirs / ours for theirs, ours in rounds]
    exact = sum(task["source"] == "exact" for task in result["tasks"])
    cells = [model.name, f"{exact} of {len(result['tasks'])}", f"{stock_ms:.2f}", f"{tuned_ms:.2f}"]
    return " | ".join([*cells, f"{stock_ms / tuned_ms:.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=N", help="other open dimensions are 1")
    parser.add_argument("--db", help="the history (default: qtune.db)")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--rounds", type=int, default=9, help="turns that each session takes")
    parser.add_argument("--tune", default=Path(__file__).parents[2] / "build/bin/tune", help="the command")
    arguments = parser.parse_args()
    print(f"| Model | Tuned tasks | ONNX Runtime {ort.__version__}, ms | qtune, ms | Speed-up | Range of the rounds |")
    print("|---|--:|--:|--:|--:|--:|")
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {compare(model, Path(folder), arguments)} |", flush=True)


if __name__ == "__main__":
    main()
