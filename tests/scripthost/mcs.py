"""Builds the facades, the host and the scripts with Mono's compiler.

The facades declare the few members of Microsoft's assemblies that the scripts call, under the same identities. Their
internal members serve the host and are hidden from scripts. They never go into a package.
"""

import contextlib
import functools
import hashlib
import subprocess
import tempfile
from pathlib import Path

from etlgen.executor.script_host import HOST
from etlgen.render.scripts import ALL_TARGETS, COMPONENT, TARGETS, TASK, placeholder_files, scripts
from tests.shared import ROOT

HERE = HOST.parent
CACHE = ROOT / ".etlgen-cache" / "scripthost"
# The public half of the key of SQL Server's assemblies, which gives a facade their token.
PUBLIC_KEY = (
    "0024000004800000940000000602000000240000525341310004000001000100272736ad6e5f9586bac2d531eabc3acc666c2f8ec879fa94"
    "f8f7b0327d2ff2ed523448f83c3d5c5dd2dfc7bc99c5286b2c125117bf5cbe242b9d41750732b2bdffe649c6efb8e5526d526fdd130095ec"
    "db7bf210809c6cdad8824faa9ac0310ac3cba2aa0523567b2dfa7fe250b30facbd62d4ec99b94ac47c7d3b28f1f6e4c8"
)
ASSEMBLIES = (*TASK.assemblies, *COMPONENT.assemblies)  # Each comes after those that it refers to.


class CompileError(Exception):
    pass


def _mcs(folder, *arguments):
    command = ["mcs", "-langversion:5", "-sdk:4.5", "-codepage:utf8", "-optimize+", "-warnaserror+", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise CompileError(done.stdout + done.stderr)


def _references(folder, assemblies):
    return [f"-r:{folder}/Microsoft.SqlServer.{assembly}.dll" for assembly in assemblies]


@functools.cache
def facades(version):
    """A folder with the facades of one release, built once for each state of their sources."""
    sources = [*sorted(HERE.glob("facades/*.cs")), Path(__file__)]
    folder = CACHE / f"{version}-{hashlib.sha256(b''.join(path.read_bytes() for path in sources)).hexdigest()[:16]}"
    if folder.is_dir():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        work = Path(scratch) / "facades"
        work.mkdir()
        (work / "key.snk").write_bytes(bytes.fromhex(PUBLIC_KEY))
        (work / "Identity.cs").write_text(
            f'[assembly: System.Reflection.AssemblyVersion("{ALL_TARGETS[version].release}.0.0.0")]\n'
            + "".join(
                f'[assembly: System.Runtime.CompilerServices.InternalsVisibleTo("{friend}, PublicKey={PUBLIC_KEY}")]\n'
                for friend in ["Microsoft.SqlServer.ScriptTask"]
            )
        )
        signed = ["-keyfile:key.snk", "-delaysign+"]
        for position, assembly in enumerate(ASSEMBLIES):
            library = ["-t:library", f"-out:Microsoft.SqlServer.{assembly}.dll", "Identity.cs"]
            _mcs(
                work,
                *signed,
                *library,
                "-nowarn:649",
                *_references(work, ASSEMBLIES[:position]),
                f"{HERE}/facades/{assembly}.cs",
            )
        with contextlib.suppress(OSError):  # Another process was quicker.
            work.rename(folder)
    return folder


def compile_host():
    """The host holds the facades' types itself, under no identity of Microsoft's."""
    sources = [str(path) for path in sorted(HERE.rglob("*.cs"))]
    with tempfile.TemporaryDirectory() as work:
        _mcs(work, "-out:Host.exe", "-main:OleDbFactory", "-r:System.Web.Extensions", "-r:System.Data", *sources)
        return Path(work, "Host.exe").read_bytes()


def targets_of(script):
    return ALL_TARGETS if script == "ReportEvent" else TARGETS


def compile_script(script, version, assemblies=None):
    """The binary of the very project that a package embeds, against the facades or another folder of assemblies."""
    kind = scripts()[script]
    sources = {name.replace("\\", "_"): text for name, _, text in placeholder_files(script, version)}
    # MSBuild adds this attribute by itself, so it is no part of the project.
    framework = f".NETFramework,Version={ALL_TARGETS[version].framework}"
    sources["Framework.cs"] = f'[assembly: System.Runtime.Versioning.TargetFramework("{framework}")]'
    names = [name for name in sources if name.endswith(".cs")]
    with tempfile.TemporaryDirectory() as work:
        for name in names:
            Path(work, name).write_text(sources[name], "utf-8")
        # Only what the designer's project refers to, so that the script compiles there too.
        references = ["-noconfig", "-r:System", "-r:System.Core", "-r:System.Data", "-r:System.Xml"]
        references.append("-r:System.IO.Compression")
        references += _references(assemblies or facades(version), kind.assemblies)
        _mcs(work, "-t:library", f"-out:{kind.placeholder}.dll", *references, *names)
        return Path(work, f"{kind.placeholder}.dll").read_bytes()
