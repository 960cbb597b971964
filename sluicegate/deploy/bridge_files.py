"""Copies the bridge into a volume, with all that it needs to run in any image: this Python, its libraries and loader.

In Sluicegate's image: /opt/sluicegate/bin/python -m sluicegate.deploy.bridge_files FOLDER
"""

import compileall
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

MOUNTED = "/run/sluicegate"
"""Where a server's container has that folder, read-only."""

_PROGRAM = Path(__file__).with_name("bridge.py")
# os.execvpe imports warnings only when it is called.
_LIST_MODULES = """
import sys, warnings, encodings.ascii, encodings.idna
exec(open(sys.argv[1]).read(), {"__name__": "bridge"})
print(*{getattr(module, "__file__", "") for module in sys.modules.values()} - {""}, sep="\\n")
"""


def command(*arguments: str, folder: str = MOUNTED) -> list[str]:
    """What a server's container runs. bridge.py has the arguments."""
    home = f"{folder}/bridge"
    loader = [f"{home}/loader", "--inhibit-rpath", "", "--library-path", f"{home}/lib"]
    return [*loader, f"{home}/bin/python", "-ISXutf8", f"{home}/bridge.py", *arguments]


def install(folder: Path) -> None:
    """A copy that is there already stays, as servers may be running it. Only its program is brought up to date."""
    home = folder / "bridge"
    if not home.exists():
        new = Path(tempfile.mkdtemp(dir=folder, prefix="."))
        for name, source in _needed().items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, new / name)
        compileall.compile_dir(new, quiet=1)
        for path in (new, *new.rglob("*")):
            path.chmod(0o755)
        new.rename(home)
    shutil.copyfile(_PROGRAM, home / _PROGRAM.name)
    (home / _PROGRAM.name).chmod(0o644)


def _needed() -> dict[Path, Path]:
    """Each file's place in the copy, and where it is here."""
    python, prefix = Path(sys.executable).resolve(), Path(sys.base_prefix).resolve()
    modules = [Path(line).resolve() for line in _output(python, "-ISXutf8", "-c", _LIST_MODULES, _PROGRAM).splitlines()]
    needed = {module.relative_to(prefix): module for module in modules} | {Path("bin/python"): python}
    loader = re.findall(r"/\S*/ld-\S+$", Path("/proc/self/maps").read_text(), re.M)[0]
    for binary in (python, *(module for module in modules if module.suffix == ".so")):
        for name, path in re.findall(r"^\s(\S+) => (/.*) \(0x", _output(loader, "--list", binary), re.M):
            needed[Path("lib", Path(name).name)] = Path(path)
    return needed | {Path("loader"): Path(loader)}


def _output(*words: str | Path) -> str:
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    install(Path(sys.argv[1]))
