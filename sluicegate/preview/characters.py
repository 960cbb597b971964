"""Tells the invisible characters that ordinary writing needs from those that could hide something."""

from collections.abc import Iterator

import regex

from sluicegate.display import pieces, plain_lines

_EMOJI = r"(?:[\p{Emoji}&&\p{Extended_Pictographic}](?:\p{Emoji_Modifier}|[\ufe0e\ufe0f](?!\p{Variation_Selector}))?)"
_STARTS_A_SEQUENCE = r"[\p{Emoji_Modifier_Base}❤⛓🏳🏴🐈🐕🐦🐻👁😮😵😶🙂🍋🍄🧞🧟]"
_REGIONS = ("".join(chr(0xE0000 + ord(letter)) for letter in region) for region in ("gbeng", "gbsct", "gbwls"))
_ORDINARY = regex.compile(
    "|".join(
        [
            # The flags of England, Scotland and Wales are the only ones that are spelled in tag characters.
            rf"🏴(?:{'|'.join(_REGIONS)})\U000e007f",
            rf"(?={_STARTS_A_SEQUENCE}){_EMOJI}(?:\u200d{_EMOJI}){{1,3}}",
            _EMOJI,
            r"[0-9#*]\ufe0f\u20e3",
            # A Persian half-space, and a joiner beside an Indic virama.
            r"(?<=[\p{L}\p{M}\p{N}])\u200c(?=[\p{Arabic}&&\p{L}])",
            r"(?<=\p{L}\p{Mn}?\p{ccc=Virama})[\u200c\u200d](?![\p{M}\p{Cf}])",
            r"(?<=\p{L})\u200d(?=\p{ccc=Virama})",
            # Full-width spaces, unless they keep alternating with plain ones, which could spell something.
            r"(?<![ \u3000]) *+(?:\u3000++ *+){1,2}+(?!\u3000)",
            # A no-break space after a number, or beside French punctuation.
            r"(?<=[\d«])[\xa0\u202f](?=[\w%°\p{Sc}])|(?<=\S)[\xa0\u202f](?=[:;?!»])",
        ]
    ),
    regex.VERSION1,
)


def written_pieces(text: str, *, keep: str = "") -> Iterator[tuple[str, bool]]:
    """As `pieces`, but a character that stands where writing needs it counts as seen."""
    judged = text if text.isascii() else _ORDINARY.sub(lambda found: "x" * len(found[0]), text)
    start = 0
    for run, hidden in pieces(judged, keep=keep):
        yield text[start : start + len(run)], hidden
        start += len(run)


def readable(text: str) -> str:
    """As `visible`, but it leaves emoji and the spacing of other scripts as they are."""
    return "".join(ascii(run)[1:-1] if hidden else run for run, hidden in written_pieces(text))


def count_unseen(text: str) -> int:
    return sum(len(run) for run, hidden in written_pieces(plain_lines(text), keep="\n\t") if hidden)
