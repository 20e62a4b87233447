"""The accuracy of tune build --whole beside ONNX Runtime's on the same file, one sample at a time."""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from built import BuiltModel
from timing import TUNE, open_session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", type=Path, help="the inputs and `labels`, as benchmarks/accuracy/main.py saves them")
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--tune", default=TUNE, help="the command")
    arguments = parser.parse_args()
    inputs = dict(np.load(arguments.tests))
    labels = inputs.pop("labels")
    feeds = [{name: array[i : i + 1] for name, array in inputs.items()} for i in range(len(labels))]
    counted = labels >= 0
    threads = len(os.sched_getaffinity(0))

    print("| Model | Answers | ONNX Runtime | qtune | The same answer |\n|---|--:|--:|--:|--:|")
    for model in arguments.models:
        session = open_session(model, threads)
        output = session.get_outputs()[0].name
        theirs = np.concatenate([session.run([output], feed)[0].argmax(-1) for feed in feeds])
        command = [arguments.tune, "build", model]
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(BuiltModel(command, feeds[0], threads, Path(folder))) as built,
        ):
            ours = np.concatenate([built.run(feed)[output].argmax(-1) for feed in feeds])
        shares = [f"{np.mean(hits[counted]):.2%}" for hits in (theirs == labels, ours == labels, ours == theirs)]
        print(f"| {model.name} | {counted.sum()} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
