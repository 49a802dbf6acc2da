"""Checks that a wheel, and `pip install git+file://…`, run the example at the checkout's speed.

Run it with the checkout's own environment, once all is committed. Each package goes into an empty
environment outside the checkout. It builds the Rust from scratch twice.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
#: Timings on a shared machine vary by about this much.
TOLERANCE = 1.2


def call(*words: object, folder: Path) -> str:
    hidden = ("PYTHONPATH", "VIRTUAL_ENV", "CARGO_TARGET_DIR", "RUSTFLAGS")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = list(map(str, words))
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


def installed(package: object, folder: Path) -> Path:
    """The `catcore` command of a new environment."""
    folder.mkdir()
    call(sys.executable, "-m", "venv", "venv", folder=folder)
    call(folder / "venv/bin/pip", "install", "--no-input", package, folder=folder)
    return folder / "venv/bin/catcore"


def example(command: Path, out: Path) -> tuple[float, str]:
    """Its CPU seconds and its tree."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = call(command, "example", "--threads", 1, "-o", out, folder=out.parent)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if "The final tree is right" not in printed:
        sys.exit(f"{command} did not find the true tree:\n{printed}")
    return sum(after[:2]) - sum(before[:2]), (out / "tree.nwk").read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", type=Path, help="a wheel that is already built")
    wheel = parser.parse_args().wheel
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if wheel is None:
            build = ["build", "--release", "--locked", "--target-dir", scratch / "target"]
            call(sys.executable, "-m", "maturin", *build, "--out", scratch, folder=CHECKOUT)
            (wheel,) = scratch.glob("*.whl")
        commands = {
            "checkout": Path(sys.executable).with_name("catcore"),
            "wheel": installed(wheel.resolve(), scratch / "wheel"),
            "git": installed(f"git+{CHECKOUT.as_uri()}", scratch / "git"),
        }
        runs = {kind: example(path, scratch / f"{kind}-out") for kind, path in commands.items()}
    own_seconds, own_tree = runs["checkout"]
    print(f"{wheel.name}\n\n| Install | CPU s | The checkout's tree |\n|---|---|---|")
    for kind, (seconds, tree) in runs.items():
        print(f"| {kind} | {seconds:.1f} | {'yes' if tree == own_tree else 'no'} |")
    if any(
        tree != own_tree or seconds > TOLERANCE * own_seconds for seconds, tree in runs.values()
    ):
        sys.exit("an install differs from the checkout")


if __name__ == "__main__":
    main()
