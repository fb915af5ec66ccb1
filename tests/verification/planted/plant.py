"""Plants bugs one at a time in a copy of the tree, and fails unless a test catches each."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bugs import BUGS, SIMULATION, Bug

ROOT = Path(__file__).resolve().parents[3]
TEST_SECONDS = 180


def call(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}{command[0]} failed")
    return done.stdout


def check(bugs: list[Bug]) -> None:
    """Exits unless each bug's text stands exactly once in its file."""
    stale = [
        f"{bug.name}: {bug.file} must have this once: {bug.text}"
        for bug in bugs
        if (ROOT / bug.file).read_text().count(bug.text) != 1
    ]
    if stale:
        sys.exit("\n".join([*stale, "Bring tests/verification/planted/bugs.py up to date."]))


def copy_tree(tree: Path) -> None:
    """Leaves equal files untouched, so that a folder that is used again builds little."""
    listing = call("git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard")
    for name in listing.split("\0"):
        source, copy = ROOT / name, tree / name
        if source.is_file() and not (
            copy.exists() and copy.read_bytes() == source.read_bytes()
        ):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)


def configure(tree: Path, build: Path) -> None:
    launcher = shutil.which("ccache") or ""
    options = [
        "-GNinja",
        "-DCMAKE_BUILD_TYPE=None",
        "-DCMAKE_UNITY_BUILD=ON",
        "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0",
        f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}",
    ]
    call("cmake", "-S", tree, "-B", build, *options)


def build_program(build: Path, bug: Bug, label: str) -> Path:
    """Gives a copy of the bug's test program, which can run during the next build."""
    program = build / "tests" / bug.program
    call("cmake", "--build", build, "--target", program.name)
    return Path(shutil.copy(program, program.with_name(f"{bug.name}.{label}")))


def run_test(program: Path, bug: Bug) -> str:
    """Gives "passed", "failed" for a failed assertion, or what else happened. Keeps a log."""
    log = program.with_name(f"{program.name}.log")
    simulated = bug.program == SIMULATION
    arguments = bug.test.split() if simulated else [f"--gtest_filter={bug.test}"]
    passed, failed = (
        (" 0 failed", "seed ") if simulated else ("[       OK ]", "[  FAILED  ]")
    )
    try:
        with log.open("w") as output:
            status = subprocess.call(
                [program, *arguments],
                stdout=output,
                stderr=output,
                timeout=TEST_SECONDS,
            )
    except subprocess.TimeoutExpired:
        return "timed out"
    finally:
        program.unlink()
    report = log.read_text(errors="replace")
    if status == 0:
        return "passed" if passed in report else "did not run"
    return "failed" if status == 1 and failed in report else "crashed"


def plant(bugs: list[Bug], folder: Path) -> int:
    """Gives how many bugs were caught, by a test that passes without them."""
    tree, build = folder / "tree", folder / "build"
    copy_tree(tree)
    configure(tree, build)

    def judge(bug: Bug, program: Path) -> bool:
        before, after = sound[bug].result(), run_test(program, bug)
        caught = (before, after) == ("passed", "failed")
        verdict = (
            "caught" if caught else f"NOT CAUGHT: {before} without it, {after} with it"
        )
        print(f"{bug.name:28} {verdict}", flush=True)
        return caught

    with ThreadPoolExecutor(4) as tests:
        sound = {
            bug: tests.submit(run_test, build_program(build, bug, "sound"), bug)
            for bug in bugs
        }
        verdicts = []
        for bug in bugs:
            file = tree / bug.file
            original = file.read_text()
            file.write_text(original.replace(bug.text, bug.replacement))
            verdicts.append(
                tests.submit(judge, bug, build_program(build, bug, "planted"))
            )
            file.write_text(original)
    return sum(verdict.result() for verdict in verdicts)


def main() -> int:
    names = [bug.name for bug in BUGS]
    parser = argparse.ArgumentParser(
        prog="tests/verification/planted/run",
        description=__doc__,
        epilog="The bugs: " + ", ".join(names),
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="these bugs, and not all"
    )
    parser.add_argument(
        "--check", action="store_true", help="only match the texts to the source"
    )
    parser.add_argument(
        "--folder", type=Path, help="work here, and keep the build and the logs"
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in names:
            parser.error(f"there is no bug named {name!r}; --help lists them")
    bugs = [bug for bug in BUGS if bug.name in (arguments.names or names)]

    check(bugs)
    if arguments.check:
        print(f"{len(bugs)} bugs match the source")
        return 0
    with tempfile.TemporaryDirectory(prefix="redlock-planted-") as temporary:
        folder = Path(arguments.folder or temporary).resolve()
        if folder.is_relative_to(ROOT):
            parser.error(
                "the folder must be outside the tree, or it would be copied into itself"
            )
        os.environ["CCACHE_BASEDIR"] = str(folder)
        caught = plant(bugs, folder)
    print(f"{caught} of {len(bugs)} bugs were caught")
    return 0 if caught == len(bugs) else 1


if __name__ == "__main__":
    sys.exit(main())
