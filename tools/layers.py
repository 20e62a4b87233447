"""Holds each folder's includes against the table in docs/architecture.md."""

import re
from pathlib import Path

BOTTOM = {"base", "text"}
CORE = BOTTOM | {"tasks", "search", "runtime", "templates", "db", "deploy"}

# What each part may include besides itself. A folder that is not listed may include anything.
ALLOWED = {
    "base": set(),
    "text": set(),
    "tasks": BOTTOM,
    "tasks/onnx": BOTTOM | {"tasks"},
    "search": BOTTOM,
    "search/strategies": BOTTOM | {"search"},
    "runtime": BOTTOM,
    "templates": BOTTOM | {"tasks", "search", "runtime"},
    "db": CORE - {"deploy"},
    "db/dashboard": CORE - {"deploy"},
    "deploy": CORE,
    "deploy/onnxruntime": CORE | {"tasks/onnx"},
    "quantize": BOTTOM | {"tasks", "tasks/onnx"},
    "tuner": CORE | {"tasks/onnx", "quantize", "search/strategies", "db/dashboard", "deploy/onnxruntime"},
}

# The core is what a compiler links, so it does without these libraries.
HEAVY = re.compile(r"onnx|google/|tbb/|oneapi/|reproc|httplib|xgboost")
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)


def part_of(path: str) -> str:
    return max((part for part in ALLOWED if path.startswith(part + "/")), key=len, default="")


def violations(path: Path) -> list[str]:
    part = part_of(path.as_posix())
    if not part:
        return []
    return [
        f"{path}: {part} may not include {header}"
        for bracket, header in INCLUDE.findall(path.read_text())
        if (part in CORE and HEAVY.match(header) if bracket == "<" else part_of(header) not in ALLOWED[part] | {part})
    ]


def check(sources: list[Path]) -> bool:
    found = [line for path in sources for line in violations(path)]
    for line in found:
        print(line)
    return not found
