"""Times tune build --whole beside OpenVINO and ONNX Runtime. docs/reference/performance.md has the method."""

import argparse
import statistics
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import onnxruntime as ort
import openvino
from built import BuiltModel
from timing import Feed, Run, invent_inputs, open_session, parse_arguments, speed_up, take_turns


def openvino_runs(model: Path, feed: Feed, threads: int) -> list[Run]:
    """At fixed shapes. Where the CPU has bf16, OpenVINO may use that for floats, and either choice can be faster."""
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: array.shape for name, array in feed.items()})
    precisions = ["f32", "bf16"] if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else ["f32"]
    runs: list[Run] = []
    for precision in precisions:
        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
        compiled = core.compile_model(network, "CPU", {**config, "INFERENCE_PRECISION_HINT": precision})
        runs.append(partial(compiled.create_infer_request().infer, feed, share_inputs=True, share_outputs=True))
    return runs


def compare(model: Path, folder: Path, arguments: argparse.Namespace) -> list[str]:
    stock = open_session(model, arguments.threads)
    feed = invent_inputs(stock, arguments.dim)
    command = [arguments.tune, "build", model, *(["--db", arguments.db] if arguments.db else [])]
    with closing(BuiltModel(command, feed, arguments.threads, folder)) as built:
        runs: list[Run] = [partial(built.run, feed), partial(stock.run, None, feed)]
        ours, by_ort, *by_precision = take_turns(runs + openvino_runs(model, feed, arguments.threads), arguments.rounds)
    by_openvino = min(by_precision, key=statistics.median)
    medians = [f"{statistics.median(rounds):.2f}" for rounds in (by_ort, by_openvino, ours)]
    return [model.name, *medians, *speed_up(min(by_ort, by_openvino, key=statistics.median), ours)]


def main() -> None:
    arguments = parse_arguments(__doc__)
    peers = f"ONNX Runtime {ort.__version__}, ms | OpenVINO {openvino.__version__.split('-')[0]}, ms"
    print(f"| Model | {peers} | qtune, ms | Over the faster peer | Range of the rounds |")
    print("|---|--:|--:|--:|--:|--:|")
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {' | '.join(compare(model, Path(folder), arguments))} |", flush=True)


if __name__ == "__main__":
    main()
