"""Works out which files a server's sandbox has to see."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from sluicegate.gateway.sandbox.mounts import system_paths
from sluicegate.onboarding import LeftOut

_WHERE_AM_I = {"node": ("-p", "process.execPath"), "python": ("-I", "-c", "import sys; print(sys.executable)")}
_SCRIPTS = (".js", ".mjs", ".cjs", ".ts", ".py", ".jar", ".sh")
_MACHINE = ("proc", "sys", "dev", "run")
_MANIFESTS = ("package.json", "pyproject.toml")


def located(words: Sequence[str], cwd: Path, search: str | None) -> list[str]:
    """With whole paths for the program and its interpreter, so that the PATH of `serve` doesn't matter."""
    program = _find(words[0], cwd, search)
    shebang = _shebang(program)
    if shebang[:1] == ["/usr/bin/env"] and len(shebang) == 2:
        return [str(_find(shebang[1], cwd, search)), str(program), *words[1:]]
    return [str(program), *words[1:]]


def _find(name: str, cwd: Path, search: str | None) -> Path:
    if "/" in name:
        path = Path(os.path.normpath(cwd / os.path.expanduser(name)))
        if not path.is_file():
            raise LeftOut(f"its program {path} doesn't exist")
        return path
    found = shutil.which(name, path=search)
    if found is None:
        raise LeftOut(f"its program {name.partition('=')[0]} isn't on the PATH")
    # What the PATH has may be a version manager's shim, which wouldn't work in a sandbox.
    if question := _WHERE_AM_I.get(name.rstrip("0123456789.")):
        answer = subprocess.run([found, *question], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if answer.returncode:
            raise LeftOut(f"its interpreter {found} doesn't start")
        found = os.fsdecode(answer.stdout).strip()
    return Path(found).absolute()


@cache
def ignores_the_proxy(program: str) -> bool:
    if Path(program).name != "node":
        return False
    asked = subprocess.run([program, "--use-env-proxy", "--version"], capture_output=True, check=False)
    return asked.returncode != 0


def _shebang(program: Path) -> list[str]:
    with program.open("rb") as file:
        line = file.readline(1024)
    return os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []


def code_of(command: Sequence[str], cwd: Path) -> list[Path]:
    """The program, its interpreter, and the script that it is given."""
    program = Path(command[0])
    script = next((cwd / word for word in command[1:] if not word.startswith("-")), None)
    is_code = script and os.path.isfile(script) and (script.suffix in _SCRIPTS or _shebang(script))
    return [program, *map(Path, _shebang(program)[:1]), *([script] if script and is_code else [])]


def installations(code: Iterable[Path]) -> Iterator[Path]:
    for path in code:
        # A venv's interpreter is a link, and needs both the venv and what the link leads to.
        for each in (Path(os.path.normpath(path)), path.resolve()):
            yield from _installation(each)


def _installation(path: Path) -> Iterator[Path]:
    prefix = path.parent.parent
    if "node_modules" in path.parts:
        yield Path(*path.parts[: path.parts.index("node_modules") + 1])
    elif (prefix / "pyvenv.cfg").is_file():
        yield prefix
        if home := re.search(r"^home *= *(.+)", (prefix / "pyvenv.cfg").read_text(), re.M):
            yield from _installation(Path(home[1].strip(), "python"))
    elif path.parent.name == "bin" and (prefix / "lib").is_dir():
        yield from (path.parent, prefix / "lib")
    else:
        folders = [folder for folder in path.parents[:3] if not Path.home().is_relative_to(folder)]
        packages = [folder for folder in folders if any((folder / name).is_file() for name in _MANIFESTS)]
        yield packages[0] if packages and path.suffix in _SCRIPTS else path


def named_paths(words: Iterable[str], cwd: Path) -> Iterator[Path]:
    """The files and folders among a server's settings. A bare word is no path, even if a file has its name."""
    for word in words:
        value = word.partition("=")[2] if word.startswith("-") else word
        if (value == "." or "/" in value) and os.path.exists(path := os.path.normpath(cwd / os.path.expanduser(value))):
            yield Path(path)


def named_relatively(words: Iterable[str], cwd: Path) -> Iterator[str]:
    values = (word.partition("=")[2] if word.startswith("-") else word for word in words)
    return (value for value in values if value and not os.path.isabs(value) and os.path.exists(cwd / value))


def is_safe_to_share(path: Path) -> bool:
    """Not the whole of a home, nor a socket or where sockets are kept: through Docker's, a server could get out."""
    return not is_too_wide(path) and (path.is_file() or path.is_dir())


def is_too_wide(path: Path) -> bool:
    real = path.resolve()
    return len(real.parts) < 3 or Path.home().resolve().is_relative_to(real) or real.parts[1] in _MACHINE


def narrowed(paths: Iterable[Path], seen: Iterable[Path] = ()) -> list[Path]:
    """Without those that lie in another, or that the sandbox sees anyway."""
    wanted, given = dict.fromkeys(paths), {*system_paths(), *seen}
    return [path for path in wanted if path not in given and (given | wanted.keys()).isdisjoint(path.parents)]
