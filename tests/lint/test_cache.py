"""A second lint repeats the first only where nothing has changed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from etlgen.cli import app
from etlgen.installation import fingerprint
from etlgen.lint import cache
from etlgen.lint.engine import Run
from etlgen.lint.style import fluff
from tests.shared import ROOT

LOWER = "[sqlfluff:rules:capitalisation.keywords]\ncapitalisation_policy = lower\n"
NO_PARAMETERS = '<SSIS:Parameters xmlns:SSIS="www.microsoft.com/SqlServer/SSIS" />'
PACKAGE = min((ROOT / "output/ssis").glob("*.dtsx"), key=lambda path: path.stat().st_size)


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("ETLGEN_CACHE", str(tmp_path / "cache"))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for folder in ("home", "work/tree/sql"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    shutil.copytree(ROOT / "output/ssis", "tree/ssis", ignore=lambda _, names: {n for n in names if ".dt" in n})
    shutil.copy(PACKAGE, "tree/ssis/One.dtsx")
    Path("tree/sql/a.sql").write_text("select 1;\nEXEC dbo.Load @Day = 1;\n")
    Path("tree/sql/b.sql").write_text("SELECT GREATEST(1, 2), 'é';\n", encoding="utf-8")


def lint(*arguments):
    for each in ("loader.load_config_at_path", "file.load_config_file_as_dict"):  # As in a new process.
        module, name = each.split(".")
        getattr(sys.modules[f"sqlfluff.core.config.{module}"], name).cache_clear()
    return CliRunner().invoke(app, ["lint", *arguments], catch_exceptions=False).stdout


def test_unchanged_files_are_not_checked_again(monkeypatch):
    first = lint("tree")
    assert "sqlfluff-CP01" in first
    monkeypatch.setattr(Run, "check", None)
    assert lint("tree") == first
    with pytest.raises(TypeError):
        lint("tree", "--no-cache")


def test_only_a_changed_script_is_styled_again(monkeypatch):
    first = lint("tree")
    Path("tree/sql/b.sql").write_text("SELECT 2;\n")
    monkeypatch.setattr(fluff, "violations", None)
    assert lint("tree") == first


@pytest.mark.parametrize(
    ("named", "path", "text"),
    [
        ("tree", "tree/sql/a.sql", "SELECT 1;\nEXEC dbo.Load @Day = 1;\n"),
        ("tree", "tree/sql/a.sql", None),
        ("tree", "tree/new.sql", "CREATE PROCEDURE dbo.Load AS RETURN;\n"),
        ("tree/ssis", "tree/ssis/new.sql", "CREATE PROCEDURE etl.InitiatePackage AS RETURN;\n"),
        ("tree/ssis", "tree/ssis/One.dtsx", "<broken"),
        ("tree/ssis", "tree/ssis/New.ispac", "no zip"),
        ("tree/ssis/One.dtsx", "tree/ssis/Project.params", NO_PARAMETERS),
        ("tree/sql", "tree/sql/.sqlfluff", LOWER),
        ("tree/sql", "setup.cfg", LOWER),
        ("tree/sql", "../home/.sqlfluff", LOWER),
        ("tree/sql", "pyproject.toml", '[tool.sqlfluff.core]\nexclude_rules = "CP01,layout"\n'),
    ],
)
def test_a_change_is_seen(named, path, text):
    if named.endswith(".dtsx"):
        shutil.copy(
            max((ROOT / "output/ssis").glob("*.dtsx"), key=lambda each: each.read_bytes().count(b"$Project")), named
        )
    first, before = lint(named), Path(path).exists() and Path(path).stat()
    if text is None:
        Path(path).unlink()
    else:
        Path(path).write_text(text)
        if before:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first != lint(named) == lint(named, "--no-cache") == lint(named)


@pytest.mark.parametrize("option", ["--sql-version=2019", "--select=error", "--ignore=CP01", "--encoding=1252"])
def test_an_option_is_seen(option):
    Path("tree/sql/c.sql").write_bytes("SELECT 'é';\n".encode("cp1252"))
    assert lint("tree/sql") != lint("tree/sql", option) == lint("tree/sql", option, "--no-cache")


def test_findings_in_an_archive_are_kept():
    shutil.copy("tree/ssis/One.dtsx", "tree/ssis/@Project.manifest")
    Path("tree/ssis/Two.dtsx").write_text("<broken")
    Path(shutil.make_archive("some", "zip", "tree/ssis")).rename("some.ispac")
    assert "some.ispac/Two.dtsx" in (first := lint("some.ispac", "--no-cache"))
    assert lint("some.ispac") == lint("some.ispac") == first


def test_a_new_version_of_a_library_is_seen(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    lint("tree/sql")
    (tmp_path / "sqlfluff-9.0.dist-info").mkdir()
    fingerprint.cache_clear()  # As in a new process.
    monkeypatch.setattr(Run, "check", None)
    with pytest.raises(TypeError):
        lint("tree/sql")


def test_a_file_that_is_saved_during_the_run_is_not_remembered(monkeypatch):
    script = Path("tree/sql/a.sql")
    original, load = script.read_text(), cache.Cache.load
    with monkeypatch.context() as patch:
        patch.setattr(cache.Cache, "load", lambda self: script.write_text("PRINT 1;\n") and load(self))
        assert lint("tree/sql") == ""
    script.write_text(original)
    assert "sqlfluff-CP01" in lint("tree/sql")


def test_a_file_that_is_locked_during_the_run_is_not_remembered(monkeypatch):
    def locked(path):
        raise PermissionError(13, "It is in use")

    with monkeypatch.context() as patch:
        patch.setattr(cache.Cache, "load", lambda _: patch.setattr(Path, "read_bytes", locked) or {})
        assert "It is in use" in lint("tree/sql")
    assert lint("tree/sql") == lint("tree/sql", "--no-cache")


def test_a_damaged_or_unwritable_cache_costs_only_time(tmp_path):
    first = lint("tree/sql")
    (stored,) = (tmp_path / "cache/lint").iterdir()
    for data in (stored.read_bytes().replace(b"CP01", b"CP02"), stored.read_bytes()[:90], b""):
        stored.write_bytes(data)
        assert lint("tree/sql") == first
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("a file")
    assert lint("tree/sql") == first


def test_a_second_run_loads_no_sqlfluff():
    code = (
        "import sys, etlgen.cli as c; c.app(['lint', 'tree'], standalone_mode=False); print('sqlfluff' in sys.modules)"
    )
    runs = [subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True) for _ in "12"]
    assert [run.stdout.split()[-1] for run in runs] == ["True", "False"]
