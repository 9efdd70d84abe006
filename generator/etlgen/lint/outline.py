"""Spares the T-SQL parser, the slowest part of a build, all that it has accepted before under other names.

The parser is given outlines, in which names and literals are stand-ins and repeats are left out. Wherever it minds a
value, it refuses the stand-in. So an accepted outline proves its batch, and only the others are parsed as written.
"""

import re
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache, partial
from itertools import chain, groupby, pairwise

from etlgen.tsql.lexer import split_at_quotes
from etlgen.tsql.nesting import balance, closing_end

_PLAIN_NAME = re.compile(r"\[\w[^\]]{0,127}\]")
_PUNCTUATION = re.compile(r"[^\w#@]")
_SMALL_NUMBER = re.compile(r"[1-9](?<![0-9].)[0-9]{0,8}+(?![0-9])")
_NUMBER = "999999999"
"""An int, and past the range of any option."""

_END, _COMMA, _AND, _OR, _WHEN = ";\n", ",\n", "\nAND ", "\nOR ", "\nWHEN "
_ANY_STATEMENT = "PRINT 0"
_ANY_EXPRESSION = "CASE 0 WHEN 0 THEN 0 END"
_ANY_COLUMN = "[n] int NULL"
_KEPT_ITEMS = 2
"""With the first, the last and one more, enough that a call with too many arguments keeps them."""

_COLUMN = re.compile(r"\[n\] [a-z]\w*+(?:\([\w, ]*+\))?(?: NOT)? NULL")
_NAMES = re.compile(rf"\[n\],[ \n]((?:\w\.)?\[n\],)(?:[ \n]\1){{{_KEPT_ITEMS + 1},}}")
_LONG_CONCAT = re.compile(r"CONCAT\((?<![\w@#$.]CONCAT\()\n((?:(?!\)).*+(?<!CONCAT\()\n)++)\)")
"""One that has lines of its own, and none like it inside."""
_LONGEST_ARGUMENT = 1000
_STARTS_AN_EXPRESSION = re.compile(r"(?<![\w@#$.])(?:CASE\s|(?:CAST|TRY_CAST|CONVERT|COALESCE|ROUND)\()")
_STARTS_A_STATEMENT = re.compile(r"\s*+(?!ELSE\b)[A-Z]")
_NOT_IN_A_STATEMENT = re.compile(r'"|\b(?:BEGIN|QUOTED_IDENTIFIER|ANSI_DEFAULTS)\b')
_NOT_IN_AN_ITEM = re.compile(r'[";]|\b(?:SELECT|INTO|FROM|WHERE|SET|BY|VALUES|DECLARE|EXEC|WITH|BEGIN)\b')
_ELSE = re.compile(r"\s*+ELSE\b", re.IGNORECASE)


def unproven(sources: Sequence[str], accepted: set[str], refused: Callable[[list[str]], Collection[int]]) -> list[int]:
    """Which of the batches may not parse. `accepted` holds the outlines and parts that do, and is added to."""
    homes: dict[str, str] = {}  # For each that is new, the text in which the parser sees it.
    needs = []
    for source in sources:
        outline, parts = _outline(source)
        if outline not in accepted:
            homes[outline] = outline
        new = [part for part in parts if part not in accepted and part not in homes]
        homes.update(dict.fromkeys(new, _ANY_STATEMENT + "".join(new) + _END))
        needs.append([outline, *parts])
    outlines = list(dict.fromkeys(homes.values()))
    failed = {outlines[index] for index in refused(outlines)}
    accepted.update(part for part, home in homes.items() if home not in failed)
    return [index for index, parts in enumerate(needs) if not accepted.issuperset(parts)]


def _outline(source: str) -> tuple[str, list[str]]:
    """A batch with a placeholder for each run of statements, and the statements that prove all that was left out.

    Each statement starts with the semicolon before it, because some are allowed only at the start of a batch.
    """
    if not (pieces := split_at_quotes(source)):
        return source, []
    pieces[::2], pieces[1::2] = map(_shape, pieces[::2]), map(_stand_in, pieces[1::2])
    shape = "".join(pieces).replace(" \n", "\n")  # A comment leaves a space.
    (first, *rest), proofs = zip(*map(_shortened, shape.lstrip().split(_END)), strict=True)
    kept, statements = [first], list(chain.from_iterable(proofs))
    for part, following in pairwise(rest):
        if _is_statement(part) and not _ELSE.match(following):
            statements.append(_END + part)
            part = _ANY_STATEMENT
        if not part == kept[-1] == _ANY_STATEMENT:
            kept.append(part)
    return _END.join([*kept, *rest[-1:]]), list(dict.fromkeys(statements))


@lru_cache(maxsize=8192)
def _shape(bare: str) -> str:
    """Without indentation. The bars keep the spaces at its ends, where the line goes on."""
    return _SMALL_NUMBER.sub(_NUMBER, "\n".join(map(str.strip, f"|{bare}|".split("\n")))[1:-1])


@lru_cache(maxsize=4096)
def _stand_in(token: str) -> str:
    if token[0] == "-":
        return ""
    if token[0] == "'" and token != "''":
        return "'s'"
    return "[n]" if _PLAIN_NAME.fullmatch(token) else token[0] + _PUNCTUATION.sub("_", token[1:-1]) + token[-1]


@lru_cache(maxsize=2048)
def _shortened(shape: str) -> tuple[str, list[str]]:
    """Most of a wide table's SQL is lists. Their expressions and types move to statements, so that the items repeat."""
    shape, proofs = _NAMES.sub("[n]," + r" \1" * (_KEPT_ITEMS + 2), shape), set[str]()
    if shape.count(_COMMA) > _KEPT_ITEMS:
        items, found = zip(*map(_without_expressions, shape.split(_COMMA)), strict=True)
        proofs.update(*found)
        shape, longer = _without_repeats(items, _COMMA), ""
        while shape != longer:
            shape, longer = _LONG_CONCAT.sub(partial(_without_arguments, proofs), shape), shape
    return _without_repeated_terms(shape), sorted(proofs)


def _without_arguments(proofs: set[str], call: re.Match[str]) -> str:
    """CONCAT takes any number, so each is proved alone. The lines of one argument are kept together."""
    arguments: list[str] = []
    for part in call[1].split(_COMMA):
        if arguments and not _is_item(arguments[-1]):
            if len(arguments[-1]) > _LONGEST_ARGUMENT:
                return call[0]
            part = arguments.pop() + _COMMA + part
        arguments.append(part)
    if len(arguments) < 2 or not _is_item(arguments[-1]):
        return call[0]
    proofs.update(f"{_END}SELECT CONCAT(0, {argument}, 0)" for argument in arguments)
    return f"CONCAT({_ANY_EXPRESSION}, {_ANY_EXPRESSION})"


def _without_repeated_terms(shape: str) -> str:
    """After BETWEEN, an AND joins no terms."""
    for separator in (_OR, _WHEN) if "BETWEEN" in shape.upper() else (_AND, _OR, _WHEN):
        if separator in shape:
            shape = _without_repeats(shape.split(separator), separator)
    return shape


def _without_repeats(parts: Sequence[str], separator: str) -> str:
    """An item of a list parses if an earlier one like it does."""
    kept = [parts[0]]
    for is_list, group in groupby(parts[1:-1], _is_item):
        items = list(group)
        kept += [*items[:_KEPT_ITEMS], *dict.fromkeys(items[_KEPT_ITEMS:])] if is_list else items
    return separator.join([*kept, parts[-1]])


@lru_cache(maxsize=2048)
def _without_expressions(shape: str) -> tuple[str, list[str]]:
    """The text with a placeholder for each outermost CASE or conversion, and a statement that selects each."""
    if _COLUMN.fullmatch(shape):
        return _ANY_COLUMN, [f"{_END}CREATE TABLE t ({shape})"]
    pieces, found, done = [], [], 0
    for start in map(re.Match.start, _STARTS_AN_EXPRESSION.finditer(shape)):
        if start >= done and (end := closing_end(shape, start)) and _is_item(shape[start:end]):
            pieces.append(shape[done:start])
            found.append(f"{_END}SELECT {_without_repeated_terms(shape[start:end])}")
            done = end
    return f" {_ANY_EXPRESSION} ".join([*pieces, shape[done:]]), found


@lru_cache(maxsize=1024)
def _is_item(shape: str) -> bool:
    shape = shape.upper()
    return not _NOT_IN_AN_ITEM.search(shape) and balance(shape) == (0, 0)


@lru_cache(maxsize=1024)
def _is_statement(shape: str) -> bool:
    shape = shape.upper()
    stands_alone = _STARTS_A_STATEMENT.match(shape) and not _NOT_IN_A_STATEMENT.search(shape)
    return bool(stands_alone) and balance(shape) == (0, 0)
