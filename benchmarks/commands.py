"""Times every command through the real command line, at several sizes, and prints each speed target's ratio.

Usage: python -m benchmarks.commands [--quick] [--against OTHER/bin/etlgen] [--only build lint]

Each figure is the median of the runs, each a new process. A cold command has neither output nor a cache of its own;
Python's and Jinja's compiled code is there, as after any first use. With --against, another installation of etlgen
takes turns with this one, on a copy of each project that 0.1.0 can read.

The commands that need a database have their own benchmarks: run.py for `run` and `test`, and monitor.py for `status`
and `monitor`.
"""

import argparse
import itertools
import os
import platform
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from benchmarks import synthetic
from benchmarks.timing import Timing, measure, program

OURS, OTHER = "ours", "other"
EMPTY_PROGRAM = "import typer\napp = typer.Typer()\napp.command()(lambda: None)\napp()\n"
SQLFLUFF_SAMPLE = 10
"""Stock sqlfluff would take many minutes on everything, so it gets this many packages' SQL, and is scaled by size."""


class Size(NamedTuple):
    count: int
    unit: str

    def __str__(self) -> str:
        return f"{self.count} {self.unit}" if self.unit else ""


class Step(NamedTuple):
    name: str
    arguments: str
    clear: Sequence[str] = ()
    """What is deleted before each run."""
    prepare: Callable[[Path], None] | None = None
    statuses: tuple[int, ...] = (0,)


def _change_a_spec(folder: Path) -> None:
    spec = min((folder / "specs").glob("Load*.yaml"))
    text = spec.read_text("utf-8")
    old, new = ("int", "bigint") if " Quantity: int" in text else ("bigint", "int")
    spec.write_text(text.replace(f" Quantity: {old}", f" Quantity: {new}"), "utf-8")


def _copy_hand_built(folder: Path) -> None:
    shutil.copytree(folder / "hand-built", folder / "adopted")


BUILD = "build specs -o output"
COLD = Step("build, cold", BUILD, ["output"])
ON_SPECS = [
    COLD,
    Step("build, no change", BUILD),
    Step("build, one spec changed", BUILD, prepare=_change_a_spec),
    Step("build --check", f"{BUILD} --check"),
    Step("ddl", "ddl specs --connection Dw"),
    Step("deploy --dry-run", "deploy specs --dry-run"),
]
ON_SOURCES = [
    Step("lint output/ssis", "lint output/ssis", ["cache"], statuses=(0, 1)),
    Step("import", "import erp.sql -o imported", ["imported"]),
    Step("drift --script", "drift imported --script erp.sql --connection Source"),
    Step("profile", "profile sample.csv"),
]
LINT = Step("lint output, cold", "lint output", ["cache"], statuses=(0, 1))
LINT_AGAIN = Step("lint output, again", "lint output", statuses=(0, 1))
NEWER = [
    Step("import --history", "import erp.sql -o imported --history", ["imported"]),
    Step("import a workbook", "import sample.xlsx -o drafted", ["drafted"]),
    Step("profile a workbook", "profile sample.xlsx"),
    Step("test --list", "test specs --list"),
    Step("adopt", "adopt adopted --specs specs", ["adopted"], _copy_hand_built),
    Step("adopt --check", "adopt adopted --specs specs --check"),
    Step("adopt --remove", "adopt adopted --remove", ["adopted"], lambda folder: _adopt(folder)),
]
HELP, EMPTY, FLOOR = "--help", "empty typer program", "lxml alone"
NO_SIZE, ONE = Size(0, ""), Size(1, "packages")


def _adopt(folder: Path) -> None:
    _copy_hand_built(folder)
    measure(program("etlgen"), "adopt", "adopted", "--specs", "specs", folder=folder)


class Bench:
    def __init__(self, root: Path, options: argparse.Namespace) -> None:
        self.root, self.only, self.runs, self.is_quick = root, options.only, options.runs, options.quick
        self.programs = {OURS: program("etlgen")} | (
            {OTHER: str(options.against.absolute())} if options.against else {}
        )
        self.timings: dict[tuple[Size, str], dict[str, Timing]] = {}

    def folder(self, size: Size, side: str = OURS) -> Path:
        return self.root / f"{size.count}-{size.unit}-{side}".replace(" ", "-")

    def record(self, size: Size, name: str, sides: dict[str, Callable[[], Timing]], runs: int) -> None:
        """The sides take turns, so that a change in the machine's speed falls on all."""
        rounds = [{side: run() for side, run in sides.items()} for _ in range(runs)]
        medians = self.timings[size, name] = {
            side: Timing(*map(statistics.median, zip(*(each[side] for each in rounds), strict=True))) for side in sides
        }
        ours, line = medians[OURS], f"{size!s:<20}{name:<25}"
        for side, timing in medians.items():
            line += f"{timing.wall:7.2f} s{timing.cpu:7.2f} CPU{timing.megabytes:5.0f} MB"
            line += "" if side == OURS else f"  ratio {ours.wall / timing.wall:.2f} to {side}"
            line += "  |"
        print(line.removesuffix("  |"), flush=True)

    def run(self, step: Step, size: Size, side: str) -> Timing:
        folder = self.folder(size, side)
        for name in step.clear:
            shutil.rmtree(folder / name, ignore_errors=True)
        if step.prepare:
            step.prepare(folder)
        cache = str(folder / "cache")
        command = [self.programs[side], *step.arguments.split()]
        return measure(*command, statuses=step.statuses, folder=folder, ETLGEN_CACHE=cache)

    def time(self, size: Size, steps: Sequence[Step], runs: int, **others: Callable[[], Timing]) -> None:
        """Each installation that has a folder of this size runs each step. Later steps need the cold build."""
        sides = [side for side in self.programs if self.folder(size, side).exists()]
        for step in steps:
            if not self.only or step.arguments.split()[0] in self.only or step is COLD:
                self.record(
                    size, step.name, {side: partial(self.run, step, size, side) for side in sides} | others, runs
                )

    def share(self, size: Size) -> None:
        if OTHER in self.programs:
            shutil.copytree(self.folder(size), self.folder(size, OTHER))

    def empty_program(self) -> Timing:
        return measure(sys.executable, self.root / "empty.py", "--help")

    def start_up(self) -> None:
        (self.root / "empty.py").write_text(EMPTY_PROGRAM)
        synthetic.write_project(self.folder(NO_SIZE) / "specs", 12)
        self.share(NO_SIZE)
        for side in self.programs:
            self.run(COLD, NO_SIZE, side)  # Compiles the code and the templates.
        self.time(NO_SIZE, [Step(HELP, "--help")], 3 * self.runs, **{EMPTY: self.empty_program})
        self.time(NO_SIZE, [Step("init", "init new", ["new"]), Step("explain", "explain 0xC0202009")], self.runs)

    def project(self, size: Size) -> None:
        packages, columns = (1, size.count) if size.unit == "columns" else (size.count, None)
        folder, runs = self.folder(size), 1 if self.is_quick and (packages >= 100 or size.count >= 1000) else self.runs
        synthetic.write_script(synthetic.write_project(folder / "specs", packages, columns), folder / "erp.sql")
        synthetic.write_sample(folder / "sample.csv", columns or 30)
        self.share(size)
        if size == ONE:
            self.time(size, [COLD], 3 * runs, **{EMPTY: self.empty_program})
        else:
            self.time(size, [COLD], runs, **{FLOOR: partial(_floor, folder)})
        self.time(size, ON_SPECS[1:2], self.runs)  # The first run after the large builds is slower than the rest.
        self.time(size, [*ON_SPECS[2:], *ON_SOURCES], runs)

    def style(self, size: Size, *, both: bool) -> None:
        synthetic.write_project(self.folder(size) / "specs", size.count, seed=2)
        if both:
            self.share(size)
        for side in self.programs if both else [OURS]:
            self.run(COLD, size, side)
        self.time(size, [LINT], 1 if self.is_quick else self.runs)
        shutil.rmtree(self.folder(size, OTHER), ignore_errors=True)
        self.time(size, [LINT_AGAIN], self.runs)

    def features(self, size: Size) -> None:
        folder = self.folder(size)
        specs = synthetic.write_project(folder / "specs", size.count, seed=3, kinds=synthetic.NEWER_KINDS)
        synthetic.write_script(specs, folder / "erp.sql")
        synthetic.write_tests(specs, folder / "specs" / "tests")
        synthetic.write_sample(folder / "sample.xlsx", 10, 10 * size.count)
        synthetic.write_hand_built(folder / "hand-built", size.count)
        self.time(size, [*ON_SPECS, *NEWER], 1 if self.is_quick else self.runs)

    def sqlfluff(self, size: Size) -> None:
        scripts = sorted((self.folder(size) / "output" / "sql").rglob("*.sql"))
        packages = sorted({path.name for path in scripts if path.name.startswith("package.")})
        chosen = packages[:: max(1, len(packages) // SQLFLUFF_SAMPLE)]
        sample = [path for path in scripts if path.name in chosen]
        scale = sum(path.stat().st_size for path in scripts) / sum(path.stat().st_size for path in sample)
        config = self.root / "sqlfluff.cfg"
        config.write_text("[sqlfluff]\ndialect = tsql\nlarge_file_skip_byte_limit = 0\n")  # Or it skips most files.

        def run() -> Timing:
            start = measure(program("sqlfluff"), "lint", "--config", config, self.root / "empty.sql")
            whole = measure(program("sqlfluff"), "lint", "--config", config, *sample, statuses=(0, 1))
            return Timing((whole.wall - start.wall) * scale, (whole.cpu - start.cpu) * scale, 0)

        (self.root / "empty.sql").write_text("SELECT 1;\n")
        self.record(size, "stock sqlfluff", {OURS: run}, 1)

    def ratio(self, size: Size, name: str, limit: float, *, side: str = OURS, step: str = "") -> None:
        """Our time for a step, to that of another side or another step."""
        ours, base = self.timings.get((size, name)), self.timings.get((size, step or name), {}).get(side)
        if ours and base:
            _verdict(f"{name}, {size} / {step or side}".replace(",  /", " /"), ours[OURS].wall / base.wall, limit)


def _floor(folder: Path) -> Timing:
    """lxml parsing and rewriting the packages, in one process that is already running."""
    copies = folder / "floor"
    copies.mkdir()
    started, cpu = time.perf_counter(), time.process_time()
    for path in (folder / "output" / "ssis").glob("*.dtsx"):
        etree.parse(path, etree.XMLParser(strip_cdata=False, huge_tree=True)).write(
            copies / path.name, encoding="utf-8"
        )
    timing = Timing(time.perf_counter() - started, time.process_time() - cpu, 0)
    shutil.rmtree(copies)
    return timing


def _verdict(target: str, value: float, limit: float) -> None:
    print(f"{target:<84}{value:8.3f}  at most {limit:<5g}{'met' if value <= limit else 'MISSED'}")


def _targets(bench: Bench, most: Size, styled: Size) -> None:
    bench.ratio(most, COLD.name, 0.5, side=OTHER)
    bench.ratio(styled, LINT.name, 0.2, side=OTHER)
    bench.ratio(styled, LINT_AGAIN.name, 0.1, step=LINT.name)
    bench.ratio(most, COLD.name, 8, side=FLOOR)
    bench.ratio(most, COLD.name, 0.1, step="stock sqlfluff")
    bench.ratio(most, "build, no change", 0.1, step=COLD.name)
    bench.ratio(most, "build, one spec changed", 0.25, step=COLD.name)
    bench.ratio(NO_SIZE, HELP, 1.3, side=EMPTY)
    bench.ratio(ONE, COLD.name, 4, side=EMPTY)
    _verdict(f"Memory of all processes for {most}, in GB", bench.timings[most, COLD.name][OURS].megabytes / 1024, 1)
    for measured in ("wall", "megabytes"):
        growth = {
            f"{name}, {size}": getattr(sides[OURS], measured) / base
            for (size, name), sides in bench.timings.items()
            if size.count % 10 == 0 < size.count
            and (smaller := bench.timings.get((size._replace(count=size.count // 10), name)))
            and (base := getattr(smaller[OURS], measured))
        }
        for number, name in enumerate(sorted(growth, key=growth.__getitem__, reverse=True)):
            if number == 0 or growth[name] > 12:
                _verdict(f"Ten times the input, {measured}: {name}", growth[name], 12)
    for (size, name), sides in bench.timings.items():
        if OTHER in sides and sides[OURS].wall > sides[OTHER].wall:
            bench.ratio(size, name, 1, side=OTHER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--packages", type=int, nargs="+", default=[1, 100, 1000])
    parser.add_argument("--columns", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--styled", type=int, nargs="*", help="packages for `lint output`; --against gets the first")
    parser.add_argument("--newer", type=int, nargs="*", help="packages that use what 0.1.0 lacks")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="smaller inputs, one run of what is slow, no sqlfluff")
    parser.add_argument("--against", type=Path, metavar="PROGRAM", help="the etlgen command of another installation")
    parser.add_argument("--only", nargs="+", metavar="COMMAND", help="such as build, lint or sqlfluff")
    options = parser.parse_args()
    if options.only and "drift" in options.only:
        options.only.append("import")  # It writes the specs that drift reads.
    styled = [40, 4 if options.quick else 400] if options.styled is None else options.styled
    newer = ([20, 200] if options.quick else [100, 1000]) if options.newer is None else options.newer
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")

    by_packages = [Size(count, "packages") for count in sorted(options.packages)]
    by_style = [Size(count, "styled packages") for count in styled if not options.only or "lint" in options.only]
    with tempfile.TemporaryDirectory(prefix="etlgen-bench-") as root:
        bench = Bench(Path(root), options)
        bench.start_up()
        for size in itertools.chain(by_packages, (Size(count, "columns") for count in sorted(options.columns))):
            bench.project(size)
        for size in by_style:
            bench.style(size, both=size == by_style[0])
        for count in newer:
            bench.features(Size(count, "newer packages"))
        if "sqlfluff" in options.only if options.only else not options.quick:
            bench.sqlfluff(by_packages[-1])
    print()
    _targets(bench, by_packages[-1], next(iter(by_style), NO_SIZE))


if __name__ == "__main__":
    main()
