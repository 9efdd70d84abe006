"""The shipped binaries are what their sources give, and a renamed project is whole."""

import base64
import re
import subprocess
from xml.etree import ElementTree

import pytest

from etlgen.render import scripts
from tests.scripthost import needs_mono, run_task
from tests.scripthost.mcs import compile_script, facades, targets_of
from tests.shared import ROOT

TASK_NAME = "ST_" + "5e" * 16
MSBUILD = "{http://schemas.microsoft.com/developer/msbuild/2003}"
SHIPPED = [(script, version) for script in scripts.scripts() for version in targets_of(script)]


def project_of(script, version):
    if scripts.scripts()[script] is scripts.TASK:
        return scripts.task_project(script, TASK_NAME, version)
    return scripts.component_project("SC_" + "5e" * 16, version)


@needs_mono
@pytest.mark.parametrize(("script", "version"), SHIPPED)
def test_shipped_binary_is_what_its_source_gives(script, version):
    is_current = compile_script(script, version) == scripts.shipped_binary(script, version)
    assert is_current, f"Run: python -m tests.scripthost.compile {script}"


def test_no_binary_is_left_without_a_source():
    shipped = {(path.parent.name, path.stem) for path in (ROOT / "templates/scripts/bin").glob("*/*")}
    assert shipped == {(str(version), script) for script, version in SHIPPED}


@pytest.mark.parametrize("script", scripts.scripts())
def test_project_lists_its_files_and_keeps_nothing_of_the_placeholder(script):
    project = project_of(script, 2019)
    name = project.binary_name.removesuffix(".dll")
    files = {file.name: file.text for file in project.files}
    assert len(files) == (8 if name.startswith("ST") else 10)

    listed = ElementTree.fromstring(files["Project"]).find(f"{MSBUILD}ItemGroup")
    assert {item.get("Include") for item in listed} == set(files) - {"Project"}
    csproj = ElementTree.fromstring(files[f"{name}.csproj"])
    assert {item.get("Include") for item in csproj.iter(f"{MSBUILD}Compile")} == {f for f in files if f.endswith(".cs")}
    assert csproj.findtext(f".//{MSBUILD}AssemblyName") == name
    assert csproj.findtext(f".//{MSBUILD}ProjectGuid") == "{5E5E5E5E-5E5E-5E5E-5E5E-5E5E5E5E5E5E}"
    assert csproj.findtext(f".//{MSBUILD}HostIdentifier") == f"SSIS_{name[:2]}150"

    text = "".join(files.values())
    assert text.isascii() and "]]>" not in text  # The files are written as CDATA.
    binary = base64.b64decode(project.binary)
    assert "0123456789abcdef" * 2 not in text + binary.replace(b"\0", b"").decode("latin-1")
    assert {len(line) for line in project.binary.splitlines()[:-1]} == {76}


@needs_mono
@pytest.mark.parametrize("script", ["Download", "DescribeError"])
def test_msbuild_compiles_the_embedded_project(script, tmp_path):
    """The designer compiles it again when a script is edited or the project's release is changed."""
    project = project_of(script, 2022)
    (tmp_path / "Properties").mkdir()
    for file in project.files:
        (tmp_path / file.name.replace("\\", "/")).write_text(file.text)
    command = ["xbuild", f"/p:ReferencePath={facades(2022)}", project.binary_name.replace(".dll", ".csproj")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (tmp_path / "bin/Debug" / project.binary_name).exists(), done.stdout


@needs_mono
@pytest.mark.parametrize(("version", "release"), [(2017, 14), (2019, 15), (2022, 16)])
def test_renamed_binary_has_its_name_and_its_release(version, release, tmp_path):
    binary = base64.b64decode(scripts.task_project("Wait", TASK_NAME, version).binary)
    assert run_task(binary, version, {"User::DelaySeconds": 0}, set()).succeeded
    (tmp_path / "a.dll").write_bytes(binary)
    listing = subprocess.run(["ikdasm", tmp_path / "a.dll"], capture_output=True, text=True, check=True).stdout
    assert f".assembly {TASK_NAME}" in listing
    assert f"{TASK_NAME}.ScriptMain" in listing
    references = re.findall(r"extern Microsoft\.SqlServer\.(\w+)\s*{.*?= \((.*?) \).*?\.ver (\S+)", listing, re.DOTALL)
    token = "89 84 5D CD 80 80 CC 91"
    assert sorted(references) == [(name, token, f"{release}:0:0:0") for name in ("ManagedDTS", "ScriptTask")]


@pytest.mark.parametrize("name", ["ST_short", "SC_" + "5e" * 16, TASK_NAME + "0"])
def test_a_name_that_would_break_the_binary_is_refused(name):
    with pytest.raises(ValueError, match="cannot replace"):
        scripts.task_project("Wait", name, 2022)


def test_source_for_review_is_the_embedded_source():
    embedded = scripts.task_project("ReportError", TASK_NAME, 2022).files[0].text
    unwrapped = embedded.replace(f"namespace {TASK_NAME}\n{{\n", "").removesuffix("}\n")
    assert scripts.source_files()["ReportError.cs"] == unwrapped
