"""Spares sqlfluff the statements, and the items of lists, that it has passed before under other names.

An outline is the shape of a batch without them. With the settings below no rule looks beyond one statement, so a batch
is clean if the outlines that hold its parts are. Outlines give no findings: any other batch is checked as written.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from etlgen.lint.style.shape import DISABLE, ENABLE, shape_of
from etlgen.tsql.nesting import balance

SETTINGS = {
    "capitalisation.types": {"extended_capitalisation_policy": "lower"},
    "convention.not_equal": {"preferred_not_equal_style": "ansi"},
    "ambiguous.column_references": {"group_by_and_order_by_style": "explicit"},
}
"""These rules ask for one way throughout a batch. Outlines are held to a fixed one."""

NEVER_EXCUSED = frozenset({"PRS", "CP05", "CV01", "AM06", "AL01", "AL02"})
"""What these find changes how other lines are judged, so `noqa` does not count for them in an outline."""

_BODY, _LIST = "\1", "\2"
_ANY_STATEMENT = "PRINT 0;"
_OPENS_A_BODY = re.compile(r"(?:^| )BEGIN(?: TRY| CATCH)?$")
_CLOSES_A_BODY = re.compile(r"END\b")
_GOES_ON = re.compile(r"ELSE\b", re.IGNORECASE)
_MODULE = re.compile(r"(?:CREATE|ALTER)\s+(?:OR\s+ALTER\s+)?(?:PROC|FUNCTION|TRIGGER|VIEW|SCHEMA)", re.IGNORECASE)
_OPENS_A_LIST = re.compile(
    r"\b(?:SELECT|SET|VALUES|DECLARE|CONCAT\(|(?:EXEC|PROCEDURE) [^\s(;]+|(?:INTO|TABLE) \S+ \()$"
)
_ENDS_A_LIST = re.compile(r"\)|(?:FROM|INTO|WHERE|OUTPUT|EXCEPT|UNION)\b|AS$")
_CLAUSE = re.compile(
    r";|--|^[^\w@(\[']|\s$|(?<![\w@#$.\['])(?:SELECT|INTO|FROM|JOIN|WHERE|SET|BY|VALUES|OUTPUT(?!$)|TOP|DISTINCT|ALL|BEGIN"
    r"|UNION|EXCEPT|INTERSECT|HAVING|OPTION|FOR|DECLARE|EXEC|EXECUTE|INSERT|UPDATE|DELETE|IF|WHILE)(?![\w@#$])",
    re.IGNORECASE,
)
_AFTER_TERMS = {"AND ": (")", "THEN "), "OR ": (")",), "WHEN ": ("ELSE ", "END")}
_BRANCH = re.compile(r"\b(?:WHEN|THEN|ELSE|ON|AS \w+$)\b|,$", re.IGNORECASE | re.MULTILINE)
_SAME_NAMES = re.compile(r"(?<=[ (\n])((?:\w+\.)?\[_name\],)(?:[ \n]\1)+[ \n](?=[\w\[])")
_CONCAT = re.compile(r"CONCAT\(\n(.*[^\s,])\n\)", re.DOTALL)
_LINK = re.compile(r"(?<![\w\[\].])[\w\[\].]+\.(?:\w+\()?|\bAS [\[']?\w+[\]']?$", re.IGNORECASE)
_UNTIDY = re.compile(r"\t|  | $|,\S|\w=|!=|\b(?:select|from|where|and|set|is|INT|N?VARCHAR|DATETIME)\b", re.MULTILINE)
"""Signs that sqlfluff would fault an outline, which would then be read in vain."""


class _Statement(NamedTuple):
    frame: str
    """Its text, with a mark in place of each list of items and each body between BEGIN and END."""
    lists: Sequence[Sequence[str]]
    bodies: Sequence[Sequence["_Statement"]]


class _NoOutlineError(Exception):
    pass


class Outlines:
    """Gives each part to the first outline that needs it."""

    def __init__(self) -> None:
        self._homes: dict[Hashable, str] = {}  # For each part, the batch whose outline holds it.
        self.read = cache(_statements)
        """Most of the work, which can be done ahead."""

    def outline(self, batch: str) -> tuple[str, set[str]] | None:
        """The outline, which is empty if nothing is new, and the batches whose outlines must be clean."""
        if not (statements := self.read(batch)):
            return None
        needs: set[str] = set()
        text = self._text(statements, batch, needs)
        return text and text + "\n", needs

    def forget(self, batches: set[str]) -> None:
        """Their outlines were not clean, so their parts need new homes."""
        self._homes = {part: home for part, home in self._homes.items() if home not in batches}

    def _text(self, statements: Sequence[_Statement], batch: str, needs: set[str]) -> str:
        def is_new(part: Hashable) -> bool:
            known = part in self._homes
            needs.add(self._homes.setdefault(part, batch))
            return not known

        kept = []
        for frame, lists, bodies in statements:
            new = [[item for item in items if is_new((frame, number, item))] for number, items in enumerate(lists)]
            texts = [self._text(body, batch, needs) for body in bodies]
            if is_new(frame) or any(new) or any(texts):
                for number, items in enumerate(new):
                    frame = frame.replace(f"{_LIST}{number}{_LIST}", "".join(items))
                for text in texts:
                    frame = frame.replace(_BODY, text or _ANY_STATEMENT, 1)
                kept.append(frame)
        return "\n".join(kept)


def _statements(batch: str) -> list[_Statement] | None:
    try:
        return _Reader(lines).batch() if (lines := shape_of(batch)) else None
    except (_NoOutlineError, RecursionError):
        return None


class _Reader:
    """Cuts a shape into statements. One ends with a semicolon at the end of a line."""

    def __init__(self, lines: list[str]) -> None:
        self.lines, self.excused = [], []
        excused = False
        for line in lines:
            if line in (DISABLE, ENABLE):
                excused = line == DISABLE
            else:
                self.lines.append(line)
                self.excused.append(excused)
        self.index = 0

    def batch(self) -> list[_Statement]:
        """A module's statements stay together unless they have a BEGIN, since a rule counts them."""
        statements = self.body(whole=bool(_MODULE.match(" ".join(self.lines[:9]).lstrip())))
        if self.next_line() or not statements:
            raise _NoOutlineError
        return statements

    def next_line(self) -> str:
        index = self.index
        while index < len(self.lines) and not self.lines[index]:
            index += 1
        return self.lines[index] if index < len(self.lines) else ""

    def body(self, whole: bool = False) -> list[_Statement]:
        statements = []
        while (line := self.next_line()) and not _CLOSES_A_BODY.match(line):
            if not line[0].isalpha():
                raise _NoOutlineError
            self.index = self.lines.index(line, self.index)
            statements.append(self.statement(whole))
        return statements

    def statement(self, whole: bool) -> _Statement:
        start, lines, bodies, depth = self.index, [], [], 0
        while self.index < len(self.lines):
            line = self.lines[self.index]
            code, change, lowest = _read_line(line)
            if not depth and _CLOSES_A_BODY.match(code):
                break
            if depth + lowest < 0 or code[:1] == ";":
                raise _NoOutlineError
            lines.append(line)
            self.index += 1
            depth += change
            if depth == 1 and "BEGIN" in code and _OPENS_A_BODY.search(code):
                bodies.append(self.body())
                if not (bodies[-1] and self.next_line()):
                    raise _NoOutlineError
                self.index = self.lines.index(self.next_line(), self.index)
                lines.append(_BODY)
            elif not (depth or whole) and code[-1:] == ";" and not _GOES_ON.match(self.next_line()):
                break
        frame, lists, is_tidy = _framed(tuple(lines))
        if not is_tidy:
            if bodies or not all(self.excused[start : self.index]):
                raise _NoOutlineError
            frame = f"{DISABLE}\n{frame}\n{ENABLE}"
        return _Statement(frame, lists, bodies)


@lru_cache(maxsize=8192)
def _read_line(line: str) -> tuple[str, int, int]:
    """Its code, by how much it changes the nesting, and the lowest point on the way."""
    code = line.partition("--")[0].rstrip()
    return code, *balance(code)


@lru_cache(maxsize=2048)
def _framed(lines: tuple[str, ...]) -> tuple[str, list[list[str]], bool]:
    lists: list[list[str]] = []
    frame = "\n".join(_without_lists(lines, lists))
    if "--" not in frame:
        frame = _SAME_NAMES.sub(r"\1 \1 ", frame)
    return frame, lists, not _UNTIDY.search("".join([frame, *map("".join, lists)]))


def _without_lists(lines: Sequence[str], lists: list[list[str]]) -> Iterator[str]:
    """The lines of a frame. Equal lists get one number, so that they stay equal in an outline."""

    def mark(items: list[str]) -> str:
        if items not in lists:
            lists.append(items)
        return f"{_LIST}{lists.index(items)}{_LIST}"

    index = 0
    while index < len(lines):
        line = lines[index]
        if terms := _terms(lines, index):
            index += sum(term.count("\n") + 1 for term in terms)
            fixed, free = _divided(terms)
            yield mark([term + "\n" for term in free]) + "\n".join(fixed)
            continue
        yield line
        index += 1
        if _OPENS_A_LIST.search(line) and (found := _items(lines, index)):
            items, index, ending = found
            fixed, free = _divided(_one_concat(items))
            fixed = ["\n".join(_without_lists(item.split("\n"), lists)) for item in fixed]
            yield mark([item + ",\n" for item in free]) + ",\n".join(fixed) + ending


def _terms(lines: Sequence[str], start: int) -> list[str]:
    """From here on, the terms of an AND or OR, or the branches of a CASE that start a line."""
    terms: list[str] = []
    if (word := lines[start].partition(" ")[0] + " ") in _AFTER_TERMS:
        depth = 0
        for end in range(start + 1, len(lines)):
            _, change, lowest = _read_line(lines[end - 1])
            if depth + lowest < 0:
                break
            depth += change
            is_last = lines[end].startswith(_AFTER_TERMS[word])
            if not depth and (is_last or lines[end].startswith(word)):
                term = "\n".join(lines[start:end])
                if not _is_plain(term) or (term.count("\nAND ") > 2 if word == "WHEN " else _BRANCH.search(term)):
                    break
                terms.append(term)
                if is_last:
                    break
                start = end
    return terms


def _items(lines: Sequence[str], start: int) -> tuple[list[str], int, str] | None:
    """The items of a list that breaks its lines after commas, the index after it, and any semicolon that ends it."""
    items, depth = [], 0
    for end in range(start + 1, len(lines) + 1):
        line = lines[end - 1]
        code, change, lowest = _read_line(line)
        if depth + lowest < 0 or code != line:
            return None
        if depth := depth + change:
            continue
        ending = line[-1:] if line[-1:] in (",", ";") else ""
        if ending or end == len(lines) or _ENDS_A_LIST.match(lines[end]):
            items.append("\n".join(lines[start:end]).removesuffix(ending).removeprefix("\n"))
            start = end
            if _CLAUSE.search(_outside_brackets(items[-1])):
                return None
            if ending != ",":
                return items, end, ending
    return None


@lru_cache(maxsize=4096)
def _outside_brackets(item: str) -> str:
    count = 1
    while count:
        item, count = re.subn(r"\([^()]*\)", "_", item)
    return item or ";"


def _one_concat(items: list[str]) -> list[str]:
    """A wide row is joined by several CONCATs, which would make a new frame for each way of sharing out its columns."""
    calls = {item: call[1] for item in items if (call := _CONCAT.fullmatch(item)) and _read_line(call[1])[1:] == (0, 0)}
    others = [item for item in items if item not in calls]
    return [*others, "CONCAT(\n" + ",\n".join(calls.values()) + "\n)"] if calls else items


def _divided(items: list[str]) -> tuple[list[str], list[str]]:
    """The items that belong to the frame, and the others, once each and in a fixed order.

    The frame keeps the first to use each qualifier or define each alias, since rules match those across a statement.
    """
    fixed: list[str] = []
    free, linked = [], set[str]()
    for item in sorted(set(items), key=lambda item: (len(item), item)):
        links = _links(item)
        if fixed and links <= linked and _is_plain(item):
            free.append(item)
        else:
            fixed.append(item)
            linked |= links if _is_plain(item) else set()
    return fixed, free


@lru_cache(maxsize=4096)
def _links(item: str) -> frozenset[str]:
    return frozenset(_LINK.findall(item))


@lru_cache(maxsize=4096)
def _is_plain(item: str) -> bool:
    """Whether it is whole, and holds no query and no list of its own."""
    has_list = any(map(_OPENS_A_LIST.search, item.split("\n")))
    return _read_line(item)[1:] == (0, 0) and not has_list and not _CLAUSE.search(item)
