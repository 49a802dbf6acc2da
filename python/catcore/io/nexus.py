"""The syntax that NEXUS alignments, NEXUS trees and Newick share."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from catcore.errors import InputError
from catcore.io.text import line_at

QUOTED = r"""'(?:[^'\n]++|'')*+'|"[^"\n]*+\""""

# A quote opens a name only at the start of a word, so O'Brien needs no partner.
_QUOTED_WORD = re.compile(rf"(?<![^\s(),:;=\]])(?:{QUOTED})")
_BRACKET = re.compile(r"[\[\]]")
_WORD = re.compile(rf"{QUOTED}|[,=]|[^\s,=]+")
_FIRST_WORD = re.compile(r"\s*(\w*)")


class Command(NamedTuple):
    """A command's block and name, in lower case, and where its arguments are in the text."""

    block: str
    name: str
    start: int
    end: int


def is_nexus(text: str) -> bool:
    return re.match(r"\s*#NEXUS", text, re.IGNORECASE) is not None


def without_comments(text: str) -> str:
    """Drops [comments], which may nest, and keeps every line's number."""
    pieces, kept_from = [], 0
    scanner = _Scanner(text, "[")
    while (start := scanner.find(kept_from)) < len(text):
        depth = 0
        for bracket in _BRACKET.finditer(text, start):
            depth += 1 if bracket[0] == "[" else -1
            if depth == 0:
                break
        else:
            raise InputError(f"line {line_at(text, start)}: a [comment] is never closed")
        pieces += [text[kept_from:start], "\n" * text.count("\n", start, bracket.end())]
        kept_from = bracket.end()
    return "".join([*pieces, text[kept_from:]])


def commands(text: str) -> Iterator[Command]:
    """The commands of a NEXUS text that has no comments."""
    block, start = "", text.index("#") + len("#NEXUS")
    scanner = _Scanner(text, ";")
    while start < len(text):
        end = scanner.find(start)
        first = _FIRST_WORD.match(text, start, end)
        assert first is not None
        name = first[1].lower()
        if name == "begin":
            block = text[first.end() : end].strip().lower()
        yield Command(block, name, first.end(), end)
        start = end + 1


def words(text: str) -> list[str]:
    """Words, quoted or not, with each comma and equals sign as a word."""
    return _WORD.findall(text)


def unquoted(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return word[1:-1].replace("''", "'") if word[0] == "'" else word[1:-1]
    return word


class _Scanner:
    """Finds a character outside quotes. `str.find` crosses a matrix far faster than a regex."""

    def __init__(self, text: str, wanted: str) -> None:
        self.text = text
        self.wanted = wanted
        self.next = dict.fromkeys([wanted, "'", '"'], -1)

    def find(self, position: int) -> int:
        """The first place from `position`, or the text's length. Calls must move forward."""
        while True:
            for character, place in self.next.items():
                if place < position:
                    found = self.text.find(character, position)
                    self.next[character] = len(self.text) if found < 0 else found
            position = min(self.next.values())
            if position == self.next[self.wanted]:
                return position
            quoted = _QUOTED_WORD.match(self.text, position)
            position = quoted.end() if quoted else position + 1
