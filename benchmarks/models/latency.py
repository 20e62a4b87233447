"""Times whole models in ONNX Runtime, on its own kernels and on qtune's. docs/guides/infer.md has the method."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort
from timing import invent_inputs, open_session, parse_arguments, speed_up, take_turns


def compare(model: Path, folder: Path, arguments: argparse.Namespace) -> str:
    stock = open_session(model, arguments.threads)
    feed = invent_inputs(stock, arguments.dim)
    np.savez(folder / "in.npz", **feed)
    command = [arguments.tune, "infer", model, "--target=cpu", f"--threads={arguments.threads}", "--json"]
    command += ["--inputs", folder / "in.npz", "-o", folder / "out.npz", "--save", folder / "tuned.onnx"]
    command += ["--db", arguments.db] if arguments.db else []
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode != 0:
        sys.exit(finished.returncode)
    result = json.loads(finished.stdout)
    tuned = open_session(folder / "tuned.onnx", arguments.threads, result["library"])

    times = take_turns([partial(session.run, None, feed) for session in (stock, tuned)], arguments.rounds)
    exact = sum(task["source"] == "exact" for task in result["tasks"])
    medians = [f"{statistics.median(rounds):.2f}" for rounds in times]
    return " | ".join([model.name, f"{exact} of {len(result['tasks'])}", *medians, *speed_up(*times)])


def main() -> None:
    arguments = parse_arguments(__doc__)
    print(f"| Model | Tuned tasks | ONNX Runtime {ort.__version__}, ms | qtune, ms | Speed-up | Range of the rounds |")
    print("|---|--:|--:|--:|--:|--:|")
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {compare(model, Path(folder), arguments)} |", flush=True)


if __name__ == "__main__":
    main()
