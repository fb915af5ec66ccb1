"""Checks that the includes under src/ point one way, as docs/architecture.md lays down."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

# Each may include itself and those before it. "lease" is the engine: the files of src/lease itself.
LAYERS = [
    "text",
    "io",
    "redis",
    "deployment",
    "lease/protocol",
    "lease/hold",
    "lease/acquire",
    "lease/share",
    "lease",
    "locks",
    "client",
    "ops",
]
# Each may include itself, src/text and the public headers.
OPTIONAL_PARTS = ["c", "cli", "prometheus", "testing"]

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')


def complaint(file: Path, header: Path) -> str | None:
    """Why the file may not include the header. Both paths start below src/."""
    ours, theirs = str(file.parent), str(header.parent)
    if header == Path("lease/engine.hpp") and file.parts[0] == "lease":
        return None if file == Path("lease/engine.cpp") else "the engine's parts may not call it"
    if theirs in (ours, "text"):
        return None
    if ours in OPTIONAL_PARTS:
        return "an optional part may use only the public headers and src/text"
    if theirs not in LAYERS[: LAYERS.index(ours)]:
        return f"src/{theirs} is not below src/{ours}"
    return None


def includes_of(file: Path) -> Iterator[tuple[int, Path]]:
    """The line and the path below src/ of each include of the project's inner headers."""
    for number, line in enumerate((SOURCE / file).read_text("utf-8").splitlines(), 1):
        match = INCLUDE.match(line)
        if not match:
            continue
        bracket, name = match.groups()
        if bracket == "<" and not (SOURCE / name).is_file():
            continue
        beside = (SOURCE / file.parent / name).is_file()
        yield number, Path(os.path.normpath(file.parent / name if beside else name))


def violations() -> Iterator[str]:
    for path in sorted(SOURCE.rglob("*.[ch]*")):
        file = path.relative_to(SOURCE)
        if str(file.parent) not in LAYERS + OPTIONAL_PARTS:
            yield f"src/{file}: give its directory a place in .ci/includes.py"
            continue
        for number, header in includes_of(file):
            if why := complaint(file, header):
                yield f"src/{file}:{number}: includes {header}, but {why}"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or 0)
