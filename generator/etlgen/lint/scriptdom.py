"""Microsoft's T-SQL parser, ScriptDom. It is reached through maxdop, and only this module knows that."""

import json
import re
import subprocess
import sysconfig
import tempfile
from collections import defaultdict
from collections.abc import Collection
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from etlgen.diagnostics import EtlgenError
from etlgen.lint.limits import MAX_NESTING
from etlgen.lint.outline import unproven
from etlgen.processes import free_cores
from etlgen.tsql import marker_offsets, token_texts
from etlgen.tsql.nesting import depths


class Fault(NamedTuple):
    """Why a batch was not accepted. `judged` is false when the parser could not give a verdict."""

    offset: int
    message: str
    judged: bool = True


_PROCESS_CHARACTERS = 40_000
"""The SQL for which one more parser process pays."""

_REPORT_FILE = "report.txt"
_REPORT = re.compile(
    r"^maxdop: (?:.*[/\\])?(\d+)\.sql:? (?!would be reformatted)(.*)(?:\nmaxdop: {3}(.*))?", re.MULTILINE
)
_POSITION = re.compile(r"(\d+):(\d+): (.*?)(?: \(error \d+\))?$")
_SQLCMD_LINE = re.compile(r"(\n[ \t]*+):(?=[A-Za-z])")
_BARE_CALL = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/)*+(?=\[|[^\W\d]\w*\.)", re.DOTALL)
_SURROGATE_PAIR = re.compile("[\U00010000-\U0010ffff]")
_NOT_BRACKETS = bytes(set(range(128)) - set(b"()"))
_SCOPED_CREDENTIAL = re.compile(r"DATABASE +SCOPED +CREDENTIAL(?= *::)", re.IGNORECASE)

_accepted: defaultdict[int, set[str]] = defaultdict(set)
"""For each version, what the parser has accepted in this process."""


def parse_batches(batches: Collection[str], version: int) -> dict[str, Fault]:
    """The fault of each batch that has one. Batches are best given together, since the parser takes time to start."""
    faults = {text: fault for text in batches if (fault := _too_deep(text))}
    texts = [text for text in batches if text not in faults]
    prepared = [_prepare(text) for text in texts]
    suspects = unproven([source for source, _ in prepared], _accepted[version], partial(_verdicts, version=version))
    for number, verdict in _verdicts([prepared[index][0] for index in suspects], version).items():
        index = suspects[number]
        source, inserted = prepared[index]
        if position := _POSITION.search(verdict):
            offset = sum(len(line) + 1 for line in source.split("\n")[: int(position[1]) - 1]) + int(position[2]) - 1
            offset -= sum(at < offset for at in inserted)
            message = position[3].replace("near '@'", "near '?'")[:200]
            faults[texts[index]] = Fault(max(0, min(offset, len(texts[index].rstrip()))), message)
        elif "maxdop bug" not in verdict:  # That is a fault in formatting, which comes after a good parse.
            faults[texts[index]] = Fault(0, f"The parser gave no verdict: {verdict}", judged=False)
    return faults


def _too_deep(text: str) -> Fault | None:
    """Brackets are first counted with those in strings, which is quick, and exactly only if that looks deep."""
    if text.count("(") <= MAX_NESTING:
        return None
    outer = text.encode("ascii", "ignore").translate(None, _NOT_BRACKETS).replace(b"()", b"").decode()
    if max(depths(outer)) + 1 > MAX_NESTING < max(depths("".join(filter("()".__contains__, token_texts(text))))):
        return Fault(0, f"Brackets are nested more than {MAX_NESTING} deep.", judged=False)
    return None


def _prepare(text: str) -> tuple[str, list[int]]:
    """What the parser is given, and the offsets in it of the characters that were added.

    A marker becomes the variable `@`. SQL Server accepts two things that ScriptDom does not: a qualified procedure
    name with no EXEC at the start of a batch, and a grant on a scoped credential.
    maxdop takes any line that starts with a colon for SQLCMD, even inside a string.
    """
    source = text.replace("\r", " ")
    if not source.isascii():
        source = _SURROGATE_PAIR.sub("\u4e00", source)  # The parser would count each as two columns.
    if ":" in source:
        source = _SQLCMD_LINE.sub(r"\1~", "\n" + source)[1:]
    if "::" in source:
        source = _SCOPED_CREDENTIAL.sub(lambda match: "SCHEMA".ljust(len(match[0])), source)
    inserted: list[int] = []
    if call := _BARE_CALL.match(source):
        source = f"{source[: call.end()]}EXEC {source[call.end() :]}"
        inserted += range(call.end(), call.end() + 5)
    pieces, position = [], 0
    for count, offset in enumerate(marker_offsets(source)):
        pieces += [source[position:offset], " @ "]
        inserted += [offset + 2 * count, offset + 2 * count + 2]
        position = offset + 1
    return "".join([*pieces, source[position:]]), inserted


@cache
def _program() -> str:
    """The copy that was installed with etlgen. On Windows, shutil.which would prefer one in the current folder."""
    usual = Path(sysconfig.get_path("scripts"), "maxdop" + sysconfig.get_config_var("EXE"))
    if usual.is_file():
        return str(usual)
    from importlib import metadata  # It is slow to import.

    for file in metadata.files("maxdop") or []:
        if file.stem == "maxdop" and Path(file.locate()).is_file():
            return str(file.locate())
    raise EtlgenError("The T-SQL parser is missing. Install it with: pip install --force-reinstall maxdop")


def _verdicts(sources: list[str], version: int) -> dict[int, str]:
    """Drivers take "text" for a name, but sqlcmd and an earlier SET make it a string, so either reading may pass."""
    verdicts = _run(sources, version, quoted_names=True)
    doubtful = [index for index in verdicts if '"' in sources[index]]
    still_refused = _run([sources[index] for index in doubtful], version, quoted_names=False)
    for position, index in enumerate(doubtful):
        if position not in still_refused:
            del verdicts[index]
    return verdicts


def _run(sources: list[str], version: int, quoted_names: bool) -> dict[int, str]:
    """What maxdop says of each source that it does not accept."""
    if not sources:
        return {}
    count = min(free_cores(), len(sources), 1 + sum(map(len, sources)) // _PROCESS_CHARACTERS)
    with tempfile.TemporaryDirectory(prefix="etlgen-") as folder, ExitStack() as running:
        Path(folder, ".maxdop.json").write_text(json.dumps({"initialQuotedIdentifiers": quoted_names}))
        shares = [Path(folder, str(number)) for number in range(count)]
        parsers = []
        for number, share in enumerate(shares):
            share.mkdir()
            for index in range(number, len(sources), count):
                (share / f"{index}.sql").write_bytes(sources[index].encode("utf-8-sig", "replace"))
            command = [_program(), "--check", "--parser-version", str(version), str(share)]
            with (share / _REPORT_FILE).open("wb") as report:
                parser = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=report)
            parsers.append(running.enter_context(parser))
        return dict(pair for parser, share in zip(parsers, shares, strict=True) for pair in _reported(parser, share))


def _reported(parser: "subprocess.Popen[bytes]", share: Path) -> list[tuple[int, str]]:
    status = parser.wait()
    output = (share / _REPORT_FILE).read_bytes().decode(errors="replace").replace("\r\n", "\n")
    verdicts = [(int(match[1]), match[3] or match[2]) for match in _REPORT.finditer(output)]
    if status not in (0, 1, 2) or (status == 2 and not verdicts):
        raise EtlgenError(f"The T-SQL parser failed with status {status}: {output[-300:].strip()}")
    return verdicts
