"""What all Jinja environments share, and SQL parts as text."""

import functools
from collections.abc import Callable, Iterable
from contextlib import suppress

import jinja2

from etlgen import __version__, quoting
from etlgen.plan.load import values
from etlgen.plan.load.layout import empty, names, row_hash, same
from etlgen.plan.load.statement import Statement
from etlgen.plan.model import SqlPart

SQL_HEADER = "SET ANSI_NULLS ON;\nSET QUOTED_IDENTIFIER ON;\nSET NOCOUNT ON;\nGO\n"


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling takes longer than a small build, so its result is kept, by the template's text, if that can be done."""

    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def new_environment(folder: str, finalize: Callable[[object], object] | None = None) -> jinja2.Environment:
    """An environment for one folder of templates."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("etlgen.templates", folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        finalize=finalize,
    )
    with suppress(OSError, RuntimeError):  # There may be no temporary folder that is the user's alone.
        environment.bytecode_cache = _CompiledTemplates(pattern=f"etlgen-{__version__}-{jinja2.__version__}-%s.cache")
    return environment


@functools.cache
def sql_environment() -> jinja2.Environment:
    environment = new_environment("sql")
    environment.filters |= {"name": quoting.sql_name, "text": quoting.sql_text, "comment": quoting.sql_comment}
    environment.filters |= {"nest": quoting.sql_indent, "sql": render_statements}
    on_columns = (empty, names, same, row_hash, values.collated, values.equals)
    environment.filters |= {each.__name__: each for each in on_columns}
    return environment


@functools.cache
def _macro(file: str, name: str) -> Callable[..., str]:
    macro: Callable[..., str] = getattr(sql_environment().get_template(file).module, name)
    return macro


def render_statements(statements: Iterable[Statement]) -> str:
    return "\n\n".join(_macro(each.file, each.macro)(**each.arguments).strip() for each in statements)


def render_part(part: SqlPart) -> str:
    return sql_environment().get_template(part.template).render(part.values)


def join_sql(texts: Iterable[str]) -> str:
    """One script from its rendered parts, each of which ends with GO."""
    return "\n".join([SQL_HEADER, *texts])


def render_sql(parts: Iterable[SqlPart]) -> str:
    return join_sql(map(render_part, parts))
