"""Adds servers to rules that exist. Lines are only inserted, so the file keeps its comments and its layout."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.nodes import Node, ScalarNode

from sluicegate.errors import OperatorError
from sluicegate.onboarding.keys import Key, unused
from sluicegate.policy.load.loading import build_policy, read_files

_BETWEEN_SECTIONS = re.compile(r"\s*|#.*\s*|\.\.\.\s*")


class ExistingRules:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._files = read_files(path)
        self.folder = path if path.is_dir() else path.parent
        self.rules = build_policy(self._files, self.folder).rules

    @property
    def keys(self) -> list[Key]:
        """The names and variables that a new secret can't have."""
        return [
            Key(name, name, source.env or "", secret.placeholder, None)
            for name, secret in self.rules.secrets.items()
            for source in secret.sources()
        ]

    def with_sections(self, name: str, sections: Mapping[str, Sequence[str]]) -> tuple[Path, str]:
        """The file to write, and its text, which is known to load. A folder of rules gets a new file, after `name`."""
        if self._path.is_dir():
            stem = unused(name, {each.stem for each in self._path.iterdir()})
            path, text = self._path / f"{stem}.yaml", "version: 1\n"
        else:
            try:
                path, text = self._path, self._files[str(self._path)].decode()
            except UnicodeDecodeError:
                raise OperatorError(f"{self._path} isn't UTF-8 text; save it as UTF-8") from None
        for key, lines in sections.items():
            text = self._inserted(text, key, lines) if lines else text
        build_policy(self._files | {str(path): text.encode()}, self.folder)
        return path, text

    def _inserted(self, text: str, key: str, new: Sequence[str]) -> str:
        ending = "\r\n" if "\r\n" in text else "\n"
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", text if text.endswith(("\n", "\r")) else text + ending)
        root = YAML(typ="safe", pure=True).compose(text)
        pairs: list[tuple[Node, Node]] = root.value
        at = next((index for index, (name, _) in enumerate(pairs) if name.value == key), None)
        end = pairs[at + 1][0].start_mark.line if at is not None and pairs[at + 1 :] else len(lines)
        while _BETWEEN_SECTIONS.fullmatch(lines[end - 1]):
            end -= 1
        margin = pairs[0][0].start_mark.column
        indent, head = margin + 2, ["", " " * margin + f"{key}:"]
        if at is not None:
            name, section = pairs[at]
            head, line = [""] * (key == "servers"), name.start_mark.line
            if isinstance(section, ScalarNode) or not section.value:
                lines[line] = re.sub(r": *(\{ *\}|\[ *\]|null|~)", ":", lines[line], count=1)
            elif not (section.flow_style or root.flow_style):  # type: ignore[attr-defined]
                first = next(each for each in lines[line + 1 :] if each.strip() and not each.lstrip().startswith("#"))
                indent = len(first) - len(first.lstrip(" "))
            else:
                raise self._in_brackets(key)
        if root.flow_style:
            raise self._in_brackets(key)
        lines[end:end] = [each + ending for each in (*head, *(each and " " * indent + each for each in new))]
        return "".join(lines)

    def _in_brackets(self, key: str) -> OperatorError:
        fix = "write one entry on each line, or move the file into a folder and give that as --rules"
        return OperatorError(f"{self._path} has its {key} in brackets, where no line can be added; {fix}")
