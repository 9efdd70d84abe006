"""Compiles the shipped scripts and their host: `python -m tests.scripthost.compile [NAME...]`.

Under templates/scripts:

- tasks/<Name>.cs is a Script Task: `public partial class ScriptMain` with a method `void Run()`. An exception fails the
  task with its message. components/ has the Script Component, and project/ the rest of the designer's project.
- shared/ has what a script pulls in with a line `// Uses: A, B`. Every task gets Task.cs.
- bin/<release>/ has the binaries, which are committed. The tests compile them again and compare the bytes, so use the
  compiler that made them: mcs 6.8, from Debian 12's mono-devel.
- host/ has Host.exe, which runs scripts for the executor, with facades of SSIS's assemblies. A script's references are
  renamed to those, so an installed SSIS is never used. A facade declares only the members that scripts call. SSIS binds
  them by name and signature, so a new one must match Microsoft's exactly, on the type that really declares it.

Write C# 5 for .NET Framework 4.5, with the `using` lines on top and no namespace. Test with `pytest tests/scripts`.
"""

import sys

from etlgen.executor.script_host import HOST
from etlgen.render.scripts import scripts
from tests.scripthost.mcs import CompileError, compile_host, compile_script, targets_of
from tests.shared import ROOT


def main(names):
    if unknown := set(names) - set(scripts()):
        sys.exit(f"No script is named {', '.join(sorted(unknown))}. There are: {', '.join(scripts())}.")
    HOST.write_bytes(compile_host())
    for script in names or scripts():
        for version in targets_of(script):
            path = ROOT / "templates" / "scripts" / "bin" / str(version) / f"{script}.dll"
            try:
                binary = compile_script(script, version)
            except CompileError as error:
                sys.exit(f"{script}:\n{error}")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(binary)
            print(f"{path.relative_to(ROOT)}: {len(binary):,} bytes")


if __name__ == "__main__":
    main(sys.argv[1:])
