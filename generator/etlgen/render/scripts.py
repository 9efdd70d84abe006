"""The precompiled C# scripts, as the projects that a package embeds.

Each script is compiled once for each release under a placeholder name. A build only writes another name of the same
length over it, so users need no compiler.
"""

import base64
import functools
import re
import uuid
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

from etlgen.render.jinja import new_environment

FOLDER = files("etlgen.templates") / "scripts"
_environment = functools.cache(new_environment)
_PLACEHOLDER = "0123456789abcdef" * 2
_PROPERTIES = (
    "AssemblyInfo.cs",
    "Resources.resx",
    "Resources.Designer.cs",
    "Settings.settings",
    "Settings.Designer.cs",
)
_USING = re.compile(r"^using [^(\n]+;\n", re.MULTILINE)
_USES = re.compile(r"^// Uses: (.+)\n", re.MULTILINE)


class Target(NamedTuple):
    release: int
    """The major version of SSIS's assemblies."""
    framework: str


class Kind(NamedTuple):
    folder: str
    prefix: str
    host: str
    main_file: str
    wrappers: tuple[str, ...]
    shared: tuple[str, ...]
    """The shared sources that a script of this kind gets, unless it has its own entry point."""
    assemblies: tuple[str, ...]

    @property
    def placeholder(self) -> str:
        return f"{self.prefix}_{_PLACEHOLDER}"


TARGETS = {2017: Target(14, "v4.5"), 2019: Target(15, "v4.7"), 2022: Target(16, "v4.7")}
ALL_TARGETS = {2012: Target(11, "v4.0"), 2014: Target(12, "v4.0"), 2016: Target(13, "v4.5")} | TARGETS
"""Those of ReportEvent, which goes into packages of any age."""
TASK = Kind("tasks", "ST", "ScriptTask", "ScriptMain.cs", (), ("Task",), ("ManagedDTS", "ScriptTask"))
COMPONENT = Kind(
    "components",
    "SC",
    "ScriptComponent",
    "main.cs",
    ("ComponentWrapper.cs", "BufferWrapper.cs"),
    (),
    ("DTSRuntimeWrap", "DTSPipelineWrap", "PipelineHost", "TxScript"),
)


class ProjectFile(NamedTuple):
    name: str
    encoding: str
    """The designer's label for it. The text is ordinary character data either way."""
    text: str


@dataclass(frozen=True)
class ScriptProject:
    files: list[ProjectFile]
    binary_name: str
    binary: str
    """Base64, in lines of 76 characters."""


def task_project(script: str, name: str, version: int) -> ScriptProject:
    """A Script Task's project. The name is `ST_` and 32 hex digits, and must be unique in the package."""
    return _project(script, name, version)


def component_project(name: str, version: int) -> ScriptProject:
    """The Describe Error component's project. The name is `SC_` and 32 hex digits, and unique in the package."""
    return _project("DescribeError", name, version)


def source_files() -> dict[str, str]:
    """Each script as one file that can be pasted into the designer's script editor."""
    return {f"{script}.cs": _source(script) for script in scripts()}


@functools.cache
def scripts() -> dict[str, Kind]:
    """Every script, by name."""
    found = {path.name: kind for kind in (TASK, COMPONENT) for path in (FOLDER / kind.folder).iterdir()}
    return {name.removesuffix(".cs"): found[name] for name in sorted(found) if name.endswith(".cs")}


@functools.cache
def shipped_binary(script: str, version: int) -> bytes:
    return (FOLDER / "bin" / str(version) / f"{script}.dll").read_bytes()


@functools.cache
def placeholder_files(script: str, version: int) -> list[ProjectFile]:
    """The project from which the shipped binary is compiled."""
    kind = scripts()[script]
    name = kind.placeholder
    templates = {file: file for file in kind.wrappers} | {f"Properties\\{file}": file for file in _PROPERTIES}
    names = [kind.main_file, *templates]
    values = {"name": name, "guid": _guid(name), "kind": kind, "target": ALL_TARGETS[version], "files": names}
    values["sources"] = [file for file in names if file.endswith(".cs")]
    templates |= {f"{name}.csproj": "script.csproj", "Project": "Project"}
    texts = {kind.main_file: _source(script, namespace=name if kind is TASK else "")}
    uses_zip = "using System.IO.Compression;" in texts[kind.main_file]
    texts |= {
        file: _environment("scripts/project").get_template(template).render(values, uses_zip=uses_zip)
        for file, template in templates.items()
    }
    return [ProjectFile(file, "UTF16LE" if file == "Project" else "UTF8", text) for file, text in texts.items()]


def _project(script: str, name: str, version: int) -> ScriptProject:
    kind = scripts()[script]
    old = kind.placeholder
    if not re.fullmatch(kind.prefix + "_[0-9a-f]{32}", name):
        raise ValueError(f"{name!r} cannot replace {old!r} in a binary")
    old_guid, guid = _guid(old), _guid(name)
    renamed = [
        ProjectFile(file.replace(old, name), encoding, text.replace(old, name).replace(old_guid, guid))
        for file, encoding, text in placeholder_files(script, version)
    ]
    binary = shipped_binary(script, version)
    for encoding in ("ascii", "utf-16-le"):
        binary = binary.replace(old.encode(encoding), name.encode(encoding))
    encoded = base64.b64encode(binary).decode("ascii")
    return ScriptProject(renamed, f"{name}.dll", "\n".join([encoded[i : i + 76] for i in range(0, len(encoded), 76)]))


def _source(script: str, namespace: str = "") -> str:
    """Join a script and the shared sources that its `// Uses:` line names, since the designer shows one file."""
    kind = scripts()[script]
    own = (FOLDER / kind.folder / f"{script}.cs").read_text("utf-8")
    shared = [name.strip() for line in _USES.findall(own) for name in line.split(",")]
    shared += () if "[SSISScriptTaskEntryPoint]" in own else kind.shared
    texts = [_USES.sub("", own), *((FOLDER / "shared" / f"{name}.cs").read_text("utf-8") for name in shared)]
    usings = sorted({line for text in texts for line in _USING.findall(text)}, key=lambda line: line.rstrip(";\n"))
    body = "\n\n".join(_USING.sub("", text).strip() for text in texts)
    return "".join(usings) + (f"\nnamespace {namespace}\n{{\n{body}\n}}\n" if namespace else f"\n{body}\n")


def _guid(name: str) -> str:
    return f"{{{uuid.UUID(name[3:])}}}".upper()
