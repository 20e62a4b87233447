"""The accuracy of tune quantize beside ONNX Runtime's quantizers. docs/guides/quantize.md has the method."""

import argparse
import contextlib
import json
import logging
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cases
import numpy as np
import onnxruntime as ort
from onnxruntime import quantization

TUNE = Path(__file__).parents[2] / "build/bin/tune"
PRODUCTS = ["MatMul", "Gemm"]
BATCH = 32

# All of a BERT's arithmetic that ONNX Runtime quantizes but Mul, as its histograms fail on the mask's -3.4e38.
EVERYWHERE = [*PRODUCTS, "Add", "Gather", "LayerNormalization", "Softmax"]


class Reader:
    """Gives ONNX Runtime one sample at a time, as its histograms cannot take several of different lengths."""

    def __init__(self, feeds: list[cases.Feed]) -> None:
        self.feeds = feeds
        self.waiting = iter(feeds)

    def __len__(self) -> int:
        return len(self.feeds)

    def set_range(self, start_index: int, end_index: int) -> None:
        self.waiting = iter(self.feeds[start_index:end_index])

    def get_next(self) -> cases.Feed | None:
        return next(self.waiting, None)


def quantizers(model: Path, case: cases.Case) -> dict[str, Callable[[Path], Any]]:
    def ours(flags: list[str], out: Path) -> None:
        subprocess.run([str(TUNE), "quantize", str(model), "-o", str(out), *flags], stdout=sys.stderr, check=True)

    def static(method: str, operators: list[str] | None, out: Path) -> None:
        settings = {"calibrate_method": quantization.CalibrationMethod[method], "op_types_to_quantize": operators}
        options = {"CalibStridedMinMax": 1}
        quantization.quantize_static(
            model, out, Reader(case.calibration), per_channel=True, extra_options=options, **settings
        )

    operators = PRODUCTS if case.labels else None
    return {
        "static": partial(ours, ["--data", str(model.with_name("calibration"))]),
        "dynamic": partial(ours, []),
        **{f"ort-{method}": partial(static, method, operators) for method in ["MinMax", "Entropy", "Percentile"]},
        "ort-dynamic": lambda out: quantization.quantize_dynamic(model, out, PRODUCTS, per_channel=True),
        "ort-Entropy-everywhere": partial(static, "Entropy", EVERYWHERE),
    }


def predict(model: Path, tests: list[cases.Feed], batch: int) -> Any:
    """Tests of one shape run together, since ONNX Runtime dequantizes a QDQ model's weights in every run."""
    options = ort.SessionOptions()
    options.log_severity_level = 3
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    by_shape = defaultdict(list)
    for i, feed in enumerate(tests):
        by_shape[tuple(array.shape for array in feed.values())].append(i)
    classes: dict[int, Any] = {}
    for alike in by_shape.values():
        for start in range(0, len(alike), batch):
            chosen = alike[start : start + batch]
            feed = {name: np.concatenate([tests[i][name] for i in chosen]) for name in tests[0]}
            classes.update(zip(chosen, session.run(None, feed)[0].argmax(-1), strict=True))
    return np.concatenate([classes[i].ravel() for i in range(len(tests))])


def int8_macs(model: Path, feed: cases.Feed, part: str) -> float:
    shapes = [f"--input={name}={'x'.join(map(str, array.shape))}" for name, array in feed.items()]
    tasks = json.loads(subprocess.check_output([str(TUNE), "extract", str(model), "--json", *shapes]))["tasks"]
    return float(sum(task["macs"] for task in tasks for node in task["nodes"] if part in node))


def save_tests(case: cases.Case, labels: list[Any], path: Path) -> None:
    """For benchmarks/models/agreement.py, which takes one shape. Padding is masked, and has no label."""
    length = max(feed["input_ids"].shape[1] for feed in case.tests)

    def padded(rows: list[Any], filler: int) -> Any:
        return np.stack([np.pad(row, (0, length - len(row)), constant_values=filler) for row in rows])

    inputs = {name: padded([feed[name][0] for feed in case.tests], 0) for name in case.tests[0]}
    is_one_each = all(len(answers) == 1 for answers in labels)
    np.savez(path, labels=np.concatenate(labels) if is_one_each else padded(labels, -1), **inputs)


def report(name: str, arguments: argparse.Namespace) -> None:
    folder = arguments.folder / name.split("/")[-1]
    model = folder / "float.onnx"
    (folder / "calibration").mkdir(parents=True, exist_ok=True)
    case = cases.load(name, model, arguments.tests)
    for i, feed in enumerate(case.calibration):
        np.savez(folder / f"calibration/{i}.npz", **feed)
    if case.labels:
        save_tests(case, case.labels, folder / "tests.npz")
    expected = predict(model, case.tests, BATCH)
    labels = np.concatenate(case.labels) if case.labels else expected
    counted = labels >= 0

    def row(title: str, classes: Any, share: str) -> None:
        accuracy = f"{np.mean((classes == labels)[counted]):.2%}" if case.labels else "-"
        print(
            f"| {name} | {title} | {accuracy} | {np.mean((classes == expected)[counted]):.2%} | {share} |", flush=True
        )

    row(f"float, {counted.sum()} answers", expected, "")
    everything = folder / "everything.onnx"
    unguarded = ["--data", str(folder / "calibration/0.npz"), "--calibration=max", "--no-rescale", "--max-error=1000"]
    subprocess.run(
        [str(TUNE), "quantize", str(model), "-o", str(everything), *unguarded], capture_output=True, check=True
    )
    encoder = partial(int8_macs, feed=case.tests[0], part="/layer." if case.labels else "")
    for title, quantize in quantizers(model, case).items():
        if arguments.only and title not in arguments.only:
            continue
        out = folder / f"{title}.onnx"
        with contextlib.redirect_stdout(sys.stderr):
            quantize(out)
        batch = 1 if "dynamic" in title else BATCH  # a dynamic range would span the batch
        row(title, predict(out, case.tests, batch), f"{encoder(out) / encoder(everything):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the models and the calibration samples")
    parser.add_argument("names", nargs="+", metavar="NAME", help="on Hugging Face")
    parser.add_argument("--tests", type=int, default=1000)
    parser.add_argument("--only", nargs="+", metavar="QUANTIZER", help="as the table names them")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print("| Model | Quantizer | Accuracy | Top-1 agreement | Encoder in int8 |\n|---|---|--:|--:|--:|")
    for name in arguments.names:
        report(name, arguments)


if __name__ == "__main__":
    main()
