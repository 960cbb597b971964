"""What it means for a path to be in a granted folder. A path of any other shape is left to a person."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase

_PLAIN_NAME = re.compile(r"[\w@+(\[-][\w @+,=.()\[\]-]{0,254}(?<![. ])")
"""Not hidden, as .git is, and with nothing that a tool may expand, decode or trim, such as ~, $, % or a last dot."""
_ALWAYS_EXCEPTED = ("HEAD", "CLAUDE.md", "CLAUDE.*.md", "AGENTS.md", "AGENTS.*.md", "GEMINI.md")
"""With a HEAD in it, git may take a folder for a repository and obey its config. Agents obey the others."""
_MAX_PATH = 1024


def check_folder(text: str) -> str:
    names = text.rstrip("/").split("/")
    if not text.startswith("/") or len(names) < 2 or {"", ".", ".."} & set(names[1:]):
        raise ValueError(f"{text!r} isn't a folder's whole path; write one such as /home/me/project, with no ~ or ..")
    return "/".join(names)


def is_in(folder: str, path: str, excepted: Sequence[str] = ()) -> bool:
    if not path.startswith(f"{folder}/") or len(path) > _MAX_PATH:
        return False
    patterns = [_folded(each) for each in (*_ALWAYS_EXCEPTED, *excepted)]
    return all(
        _PLAIN_NAME.fullmatch(name) and not any(fnmatchcase(_folded(name), each) for each in patterns)
        for name in path[len(folder) + 1 :].split("/")
    )


def _folded(name: str) -> str:
    """Some file systems ignore letter case and Unicode forms."""
    return unicodedata.normalize("NFKC", name).upper().casefold()
