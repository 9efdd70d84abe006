"""What decides a package's first hour on a real server, read from the files that a build writes."""

import re

import pytest
from lxml import etree

from etlgen.build import build
from etlgen.lint import lint_files
from tests.render.plans import find
from tests.shared import ROOT, SHARED, needs_shared
from tests.spec.helpers import load, write

SQLTASK = "{www.microsoft.com/sqlserver/dts/tasks/sqltask}"
UNSTAGED = "{connection: Dw, table: dw.Item, mode: replace, staging: false}"


def packages(output):
    return {path.stem: etree.parse(path).getroot() for path in (output / "ssis").glob("*.dtsx")}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    output = tmp_path_factory.mktemp("example") / "output"
    build(ROOT / "specs", output)
    return output


@needs_shared
def test_a_three_column_copy_is_small_and_shallow(tmp_path):
    build(SHARED / "acceptance" / "minimal", tmp_path / "output")

    assert (tmp_path / "output" / "ssis" / "LoadRegions.dtsx").stat().st_size <= 170_000
    assert find(packages(tmp_path / "output")["LoadRegions"], "//pipeline/../../@DTS:refId") == [
        r"Package\Work\Regions\Attempt\Data Flow",
        r"Package\Work\Regions\Report\Copy events",
    ]


def rows_per_commit(pipeline):
    """Microsoft's rule: a buffer holds what fits by the declared widths, and a fast load commits at its end."""
    columns = find(pipeline, ".//output[not(@isErrorOut)]//outputColumn")
    width = sum(2 * int(column.get("length", 0)) + 24 for column in columns)  # 24 is above any fixed type.
    (commit_size,) = find(pipeline, ".//property[@name='FastLoadMaxInsertCommitSize']/text()")
    fitting = int(pipeline.get("defaultBufferSize", 10 * 2**20)) // width
    return min(fitting, int(pipeline.get("defaultBufferMaxRows", 10_000)), int(commit_size))


def test_a_file_load_commits_thousands_of_rows_at_a_time(example):
    query = "//pipeline[components/component/@componentClassID='Microsoft.FlatFileSource']"
    flows = [flow for package in packages(example).values() for flow in find(package, query)]
    assert flows and min(map(rows_per_commit, flows)) >= 5000


def test_each_text_output_is_bound_with_its_declared_length(example):
    script = "".join(path.read_text("utf-8-sig") for path in (example / "sql").rglob("*.sql"))
    headers = {
        re.sub(r"[][]", "", name): header
        for name, header in re.findall(r"(?s)CREATE OR ALTER PROCEDURE (\S+)(.*?)\nAS\b", script)
    }
    checked = set()
    for task in (task for package in packages(example).values() for task in package.iter(SQLTASK + "SqlTaskData")):
        sql = task.get(SQLTASK + "SqlStatementSource")
        for name, binding in zip(re.findall(r"(@\w+) = \?", sql), task.iter(SQLTASK + "ParameterBinding"), strict=True):
            if (binding.get(SQLTASK + "ParameterDirection"), binding.get(SQLTASK + "DataType")) == ("Output", "130"):
                header = headers[re.sub(r"[][]", "", sql.split()[1])]
                assert f"{name} nvarchar({binding.get(SQLTASK + 'ParameterSize')})" in header, sql
                checked.add(name)
    assert {"@LoadId", "@Low", "@FileName", "@FilePath"} <= checked


@pytest.mark.parametrize(("name", "escaped"), [("Load {EU}", r"Load {EU\}"), ("No #{1}", r"No \#{1\}")])
def test_braces_in_a_name_do_not_end_a_reference_to_a_column(tmp_path, name, escaped):
    build(write(tmp_path / "specs", load(task=f"'{name}'", target=UNSTAGED, key=None)), tmp_path / "output")
    files = {path.name: path.read_bytes() for path in (tmp_path / "output" / "ssis").iterdir()}
    references = find(packages(tmp_path / "output")["Items"], "//property[@name='SourceInputColumnLineageID']/text()")
    assert references and all(text.startswith(f"#{{Package\\Work\\{escaped}\\") for text in references)

    files["Items.dtsx"] = files["Items.dtsx"].replace(b"\\}", b"}")
    assert "dangling-lineage-id" in {found.code for found in lint_files(files)}


@pytest.mark.parametrize(("keys", "redirects"), [({}, False), ({"target": UNSTAGED, "key": None}, True)])
def test_a_source_has_an_error_path_only_if_its_columns_are_not_cast(tmp_path, keys, redirects):
    build(write(tmp_path / "specs", load(**keys)), tmp_path / "output")
    source = "//component[@name='Source']//outputColumn/@errorRowDisposition"
    assert set(find(packages(tmp_path / "output")["Items"], source)) == {
        "RedirectRow" if redirects else "FailComponent"
    }


def test_the_read_of_a_watermarked_table_names_its_columns(tmp_path):
    spec = load(watermark="{column: Changed}")
    build(write(tmp_path / "specs", spec), tmp_path / "output")

    files = [path for path in (tmp_path / "output" / "ssis").iterdir() if path.suffix != ".database"]
    assert lint_files({path.name: path.read_bytes() for path in files}) == []
