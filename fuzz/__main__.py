"""python -m fuzz [--seconds N] [TARGET]..."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

_OURS = ["sluicegate", "secrets_broker", "fuzz"]
_SLOWEST_SECONDS = 10


def fuzz(name: str, seconds: int, corpus: Path) -> None:
    """libFuzzer ends the process."""
    import atheris

    with atheris.instrument_imports(include=_OURS):
        from fuzz.target import FINDS
        from fuzz.targets import TARGETS

    target = TARGETS[name]
    for number, seed in enumerate([*target.seeds, *(path.read_bytes() for path in target.finds())]):
        (corpus / f"seed-{number}").write_bytes(seed)
    (FINDS / name).mkdir(parents=True, exist_ok=True)
    flags = [f"-max_total_time={seconds}", f"-timeout={_SLOWEST_SECONDS}", f"-artifact_prefix={FINDS / name}/"]
    atheris.Setup([name, *flags, "-max_len=4096", str(corpus)], target.run)
    atheris.Fuzz()


def in_own_process(name: str, seconds: int) -> bool:
    with tempfile.TemporaryDirectory() as corpus:
        command = [sys.executable, "-m", "fuzz", name, "--seconds", str(seconds), "--corpus", corpus]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    lines = [line for line in done.stdout.splitlines() if not line.startswith(("#", "INFO:"))]
    print(f"{name}:", *lines[-40 if done.returncode else -1 :], sep="\n  ", flush=True)
    return not done.returncode


def main() -> None:
    parser = argparse.ArgumentParser("python -m fuzz", description="Fuzzes each target with atheris, in turn.")
    parser.add_argument("names", nargs="*", metavar="TARGET", help="all of them, if none is named")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--corpus", type=Path, help="a folder in which one target keeps its inputs between runs")
    given = parser.parse_args()
    if given.corpus:
        if len(given.names) != 1:
            parser.error("--corpus takes exactly one target")
        given.corpus.mkdir(parents=True, exist_ok=True)
        fuzz(given.names[0], given.seconds, given.corpus)

    from fuzz.targets import TARGETS

    if not TARGETS.keys() >= set(given.names):
        parser.error(f"the targets are {', '.join(TARGETS)}")
    passed = [in_own_process(name, given.seconds) for name in given.names or TARGETS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
