"""The scanner's false alarms on ordinary documentation, and its speed.

    python -m bench.scanner [FOLDER]...

With no folder, it reads what is installed here: /usr/share/doc, and the documents and docstrings of this Python and
its packages. None of that is an attack, so every hit is a false alarm.
"""

import ast
import gzip
import hashlib
import sys
import sysconfig
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sluicegate.policy.models.scanner import ScannerRules
from sluicegate.scanner.finder import Finder

PIECE = 32 * 1024
SUFFIXES = {".md", ".rst", ".txt", ".html", ".pod"}
NAMES = ("README", "NEWS", "CHANGELOG", "METADATA")
DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def text_of(path: Path) -> bytes:
    name = Path(path.name.removesuffix(".gz"))
    if path.suffix == ".py":
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            return b""
        strings = (ast.get_docstring(node) for node in ast.walk(tree) if isinstance(node, DEFINITIONS))
        return "\n\n".join(filter(None, strings)).encode(errors="replace")
    if name.suffix in SUFFIXES or name.name.upper().startswith(NAMES):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return b""


def documents(folders: list[Path]) -> Iterator[tuple[Path, bytes]]:
    """Each text once, however many copies there are."""
    seen = set()
    for path in sorted({path for folder in folders for path in folder.rglob("*") if path.is_file()}):
        text = text_of(path)
        if len(text) >= 200 and (digest := hashlib.sha256(text).digest()) not in seen:
            seen.add(digest)
            yield path, text


def scan(text: bytes) -> list[str]:
    finder = Finder(ScannerRules())
    return [name for start in range(0, len(text), PIECE) for name in finder.feed(text[start : start + PIECE])]


def main() -> None:
    warnings.simplefilter("ignore", SyntaxWarning)
    installed = ["/usr/share/doc", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")]
    totals = Counter()
    for path, text in documents([Path(each) for each in sys.argv[1:] or installed]):
        started = time.process_time()
        hits = scan(text)
        totals.update(seconds=time.process_time() - started, documents=1, size=len(text))
        totals.update(logged=int(len(hits) == 1), tainting=int(len(hits) > 1))
        if hits:
            print(f"{path}: {', '.join(hits)}")
    if not totals:
        sys.exit("No documents were found.")
    megabytes = totals["size"] / 1e6
    print(f"{totals['documents']} documents, {megabytes:.0f} MB, at {megabytes / totals['seconds']:.0f} MB/s of CPU")
    print(f"{totals['logged']} have one hit, which is logged; {totals['tainting']} have more, which taints")
    for title, unit in {"near misses": b"ignore all the your ", "escapes": b"\\n", "not ASCII": "é".encode()}.items():
        text, started = unit * (2_000_000 // len(unit)), time.process_time()
        scan(text)
        print(f"worst case, {title}: {2 / (time.process_time() - started):.1f} MB/s")


if __name__ == "__main__":
    main()
