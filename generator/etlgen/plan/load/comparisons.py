"""Tells which conditions can share a scan of the rows."""

from etlgen.plan.load.layout import Layout
from etlgen.tsql.lexer import tokenize

_OPERATORS = frozenset(["(", ")", ",", "=", "<>", "!=", "<", ">", "<=", ">=", "not", "in", "is", "null", "like"])
_KINDS = {"integer": "number", "decimal": "number", "float": "number", "bit": "number", "text": "string"}


def only_compares(condition: str, layout: Layout) -> bool:
    """Whether it compares columns and constants of one kind, and so raises no error whose rule would need naming."""
    families = {field.column.name.casefold(): field.type.family for field in layout.used_in(condition)}
    kinds: set[str] = set()
    is_in_range = follows_value = False
    for token in tokenize(condition):
        word = token.text.lower()
        if word == "between" or (word == "and" and is_in_range):
            is_in_range = not is_in_range
        elif word in ("and", "or"):
            kinds = set()
        elif token.kind in ("number", "string"):
            kinds.add(token.kind)
        elif word not in _OPERATORS and (word != "-" or follows_value):
            if token.kind not in ("word", "name") or not (family := families.get(token.value.casefold())):
                return False
            kinds.add(_KINDS.get(family, family))
        if len(kinds) > 1:
            return False
        follows_value = word == ")" or word not in (*_OPERATORS, "and", "or", "between")
    return True
