"""Drafts a package from a sample file."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from etlgen.diagnostics import Diagnostic, Location
from etlgen.importer.table_specs import Route, name_obstacle
from etlgen.samples.cells import NUMBER
from etlgen.samples.endings import Ending, Total
from etlgen.samples.fixed_width import FixedWidth
from etlgen.samples.infer import TEXT, Proposal, narrowest, roomy
from etlgen.samples.layout import Layout, assumed, refusal
from etlgen.samples.names import file_pattern
from etlgen.samples.null_words import NullWords
from etlgen.samples.sample import Sample
from etlgen.samples.summary import digit_doubt, is_unique, needed_format, question, sign_doubt, text_doubt
from etlgen.samples.values import Reading
from etlgen.samples.workbook import Sheet
from etlgen.scaffold import drafts
from etlgen.scaffold.drafts import Draft, comment, scalar
from etlgen.spec.base import TableName
from etlgen.spec.check_rows import MAX_COLUMNS
from etlgen.spec.values import says_something
from etlgen.sqltypes import SqlType
from etlgen.tables.model import shown

_KEY_NAME = re.compile(r"(?i)(?:id|no|nr|number|key|code)$")
_WIDEST_COLUMN = 4000


class _Column(NamedTuple):
    name: str
    position: int
    proposal: Proposal
    """What is loaded."""
    others: list[Reading]
    """What it might be instead."""


def draft_sample(
    sample: Sample, nulls: NullWords, proposals: list[Proposal], route: Route
) -> tuple[Draft, list[Diagnostic]]:
    layout, origin, words = sample.layout, _pattern(sample.path), file_pattern(sample.path.stem)
    if isinstance(sample.reader, Sheet) and sample.reader.is_chosen:  # Another sheet may be imported next.
        origin, words = f"the sheet {layout.sheet} of {origin}", f"{words} {layout.sheet}"
    name = drafts.pascal_case(words.replace("*", " ")) or "File"
    if control := re.search("[\0-\10\13-\37]", f"{layout.delimiter}{layout.quote}{layout.escape}"):
        message = f"The file is parted by the control character U+{ord(control[0]):04X}, which a spec cannot hold."
        raise refusal(sample.path, 1, "bad-sample", message, "Ask for a file with another delimiter.")
    notes = [*sample.notes, *nulls.notes, *_extent_doubts(sample)]
    columns = list(_columns(sample, proposals, notes))
    lines = []
    for column in columns:
        values = column.proposal.values
        width, null_if = layout.widths[column.position] if layout.widths else None, nulls.own.get(values.name)
        lines += [
            comment(f"Or: {_line(column.name, Proposal(values, each), null_if, width)}") for each in column.others
        ]
        lines.append(_line(column.name, column.proposal, null_if, width))
    source = [
        f"file: {scalar(_pattern(sample.path))}",
        *_layout_lines(layout),
        *_ending_lines(sample, columns, notes),
        *([f"null_if: {drafts.texts(nulls.words)}"] if nulls.words else []),
    ]
    table = shown(TableName(route.target_schema or "dbo", name))
    task = [
        "source:",
        *(f"  {line}" for line in source),
        f"target: {drafts.flow(connection=route.target, table=table, mode='append')}",
    ]
    if _KEY_NAME.search(columns[0].name) and is_unique(columns[0].proposal.values):
        key = drafts.names([columns[0].name])
        task.append(comment(f"key: {key}  # Unique in the sample. Make it `not null`, and use upsert."))
    return Draft(f"Load{name}", origin, drafts.load_lines(f"Load{name}", [], task, lines)), notes


def _pattern(path: Path) -> str:
    """The sample's place, with * for the part of its name that will change."""
    return str(path.resolve().with_name(file_pattern(path.stem) + path.suffix))


def _layout_lines(layout: Layout) -> Iterator[str]:
    keys = {
        "delimiter": layout.delimiter and ("tab" if layout.delimiter == "\t" else scalar(layout.delimiter)),
        "quote": layout.quote not in (None, '"') and scalar(layout.quote or ""),
        "escape": layout.escape is not None and scalar(layout.escape),
        "trailing_delimiter": layout.trailing_delimiter and "true",
        "record_length": layout.record_length,
        "width_unit": layout.width_unit,
        "encoding": layout.encoding,
        "sheet": layout.sheet and scalar(layout.sheet),
        "skip_rows": layout.skip_rows,
        "header": not layout.header and "false",
    }
    return (f"{key}: {value}" for key, value in keys.items() if value)


def _ending_lines(sample: Sample, columns: list[_Column], notes: list[Diagnostic]) -> list[str]:
    totals = [
        Total(drafts.spelled(column.name), column.position, column.proposal)
        for column in columns
        if column.proposal.reading.type == NUMBER and not re.search("[{}]", column.name)
    ]
    ending = Ending(sample.reader, sample.columns, sample.rows if sample.is_whole else None, lambda: totals)
    patterns = list(map(ending.pattern, sample.ending))
    hint = "A file that ends otherwise is refused, so write {any} for what changes. If it is data, set `trailer: ''`."
    if not all(map(says_something, patterns)):
        notes += sample.ending_note("Its total agrees with no column as it is typed, so describe it as `trailer`.")
        return []
    notes += sample.ending_note(hint)
    if sample.is_whole and any(re.search(r"(?i)^(?:T\b|TRL|trailer|.*total).*\{any\}", each) for each in patterns):
        message = "A value in the trailer is neither the number of records nor a column's sum, so it is not checked."
        notes.append(
            assumed(sample.path, sample.ending[0].line, message, "If it is a total, the sample is incomplete.")
        )
    trailer = [f"trailer: {scalar(patterns.pop(0))}"] if patterns and re.search(r"\{(?:count|sum)", patterns[0]) else []
    return [*trailer, *([f"footer: {drafts.texts(patterns)}"] if patterns else [])]


def _extent_doubts(sample: Sample) -> Iterator[Diagnostic]:
    if not sample.rows:
        yield assumed(sample.path, 1, "The file has only names, so every column is text.", "Give one that has records.")
    if not sample.is_whole:
        message = f"Only the first {sample.rows:,} records were examined, so later values and totals were not."
        yield assumed(sample.path, 1, message, "Give --rows 0 for all.")


def _columns(sample: Sample, proposals: list[Proposal], notes: list[Diagnostic]) -> Iterator[_Column]:
    taken: set[str] = set()
    short_lines = sample.reader.short_lines if isinstance(sample.reader, FixedWidth) else set()
    for position in _named(sample, proposals, notes):
        proposal = proposals[position]
        values, others = proposal.values, proposal.rivals
        notes += _doubts(sample.path, proposal)
        if short_lines and position == len(proposals) - 1 and proposal.reading != TEXT:
            message = f"{values.name} stays text, since records are short, and a load lets only a last text be so."
            notes.append(assumed(sample.path, min(short_lines), message, "Ask for records of the full length."))
            proposal, others = Proposal(values), [proposal.reading]
        elif proposal.is_mixed():
            proposal, others = Proposal(values), [proposal.reading]
        yield _Column(drafts.free_name(values.name, taken), position, proposal, others)


def _named(sample: Sample, proposals: list[Proposal], notes: list[Diagnostic]) -> list[int]:
    """The positions of the columns that a spec can ask for by name."""
    at, layout = Location(str(sample.path), (sample.layout.skip_rows or 0) + 1), sample.layout
    names = [proposal.values.name.casefold() for proposal in proposals]
    uses, kept = Counter(names), []
    without_header = f"give --no-header --skip-rows {at.line}."
    for position, (name, proposal) in enumerate(zip(names, proposals, strict=True)):
        if name and uses[name] > 1:
            message = f"The header has the name `{proposal.values.name}` twice, so its columns cannot be told apart."
            raise refusal(sample.path, at.line, "bad-header", message, f"Rename one, or {without_header}")
        obstacle = name_obstacle(proposal.values.name) if name else "It has no name."
        reason = obstacle.partition(". ")[0].rstrip(".")
        if not obstacle:
            kept.append(position)
        elif layout.widths or not layout.header:
            message = f"Column {position + 1} cannot be left out of this file. {reason}."
            raise refusal(sample.path, at.line, "bad-header", message, f"Check --widths, or {without_header}")
        elif name or proposal.values.counts:
            message = f"Column {position + 1} was left out. {reason}."
            notes.append(Diagnostic.warning(at, "not-imported", message, "Rename it."))
    if not 0 < len(kept) <= MAX_COLUMNS:
        message = f"The file has {len(kept):,} named columns, and a load takes 1 to {MAX_COLUMNS:,}."
        raise refusal(sample.path, at.line, "bad-header", message, "Check --delimiter and --skip-rows.")
    if max(layout.widths, default=0) > _WIDEST_COLUMN:
        message = f"A column would be wider than {_WIDEST_COLUMN:,} characters, the most that a load takes."
        raise refusal(sample.path, at.line, "bad-sample", message, "Give --widths or --delimiter.")
    return kept


def _typed(proposal: Proposal) -> Reading:
    plain = proposal.plain_values()
    column_type = roomy(narrowest(proposal.reading, plain) if plain else SqlType("nvarchar"))
    return Reading(column_type, needed_format(proposal.reading, column_type))


def _line(name: str, proposal: Proposal, null_if: list[str] | None, width: int | None) -> str:
    column_type, text_format, _ = _typed(proposal)
    source_name = proposal.values.name
    return drafts.column_line(
        name, column_type, True, null_if=null_if, from_=source_name, width=width, format=text_format
    )


def _doubts(path: Path, proposal: Proposal) -> Iterator[Diagnostic]:
    values = proposal.values
    line = min(values.first_seen.values(), default=1)
    if proposal.rivals:
        option = "--decimal" if proposal.rivals[0].convention in ("point", "comma") else "--dates"
        hint = f"It stays text until you give {' or '.join(f'{option} {each.convention}' for each in proposal.rivals)}."
        yield Diagnostic.warning(Location(str(path), line), "ambiguous", question(proposal), hint)
        return
    serials = f"{values.name} stays a number, but may hold dates as Excel counts them (46056 is 2026-02-03)."
    for doubt, hint in (
        (not proposal.is_mixed() and sign_doubt(proposal), "If that is wrong, edit the format: positive;negative."),
        (text_doubt(proposal), "Ask for plain values, or work the value out with `derive`."),
        (digit_doubt(proposal), "Have them saved as text."),
        (proposal.may_be_date_serials() and serials, "If so, give its cells a date format and save the file again."),
    ):
        if doubt:
            yield assumed(path, line, doubt, hint)
    # A cell's decimals depend on its column's, so the type that is written is the one to try.
    is_sized = proposal.reading.type == NUMBER and not proposal.is_mixed() and not any(values.texts())
    if misfits := values.misfits(_typed(proposal) if is_sized else proposal.reading):
        count = sum(values.counts[text] for text in misfits)
        more = f", nor do {count - 1:,} more" if count > 1 else ""
        message = f"`{misfits[0][:60]}` does not fit the type that the other values of {values.name} have{more}."
        hint = "It stays text, with that type in a comment." if proposal.is_mixed() else "A load rejects such rows."
        yield Diagnostic.warning(Location(str(path), values.first_seen[misfits[0]]), "misfit", message, hint)
