"""The options that name a project and its parts. Every command imports this at start-up, so it stays light."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from etlgen.spec.project import Project


class TextOrJson(StrEnum):
    text = "text"
    json = "json"


def _instance(typed: str | None) -> str | None:
    """Messages name the server, and must not show a password."""
    if typed and "=" in typed:
        raise typer.BadParameter("Give only the server's name. A connection string goes in ETLGEN_DSN_SCRATCH.")
    return typed


SpecsFolder = Annotated[Path, typer.Argument(metavar="SPECS", help="The folder that holds project.yaml.")]
DEFAULT_SPECS = Path("specs")
Env = Annotated[str | None, typer.Option(metavar="NAME", help="Use this environment of project.yaml.")]
ScratchServer = Annotated[
    str | None,
    typer.Option(
        "--server",
        metavar="INSTANCE",
        callback=_instance,
        help="Where scratch databases go. By default the log's, if it is local.",
    ),
]
AllowPrograms = Annotated[bool, typer.Option("--allow-programs", help="Let tasks start programs and download files.")]
Scratch = Annotated[bool, typer.Option("--scratch", help="Show the scratch log of `etlgen run`.")]


def project_of_log(specs: Path, env: str | None, scratch: bool) -> "Project":
    """The project, with its logging connection led to the scratch log if that is asked for."""
    from etlgen.spec import load_project

    project = load_project(specs, env)
    if scratch:
        from etlgen.runner.workspace import Workspace

        Workspace(specs, project).redirect_log()
    return project


def connection_named(project: "Project", typed: str, option: str = "--connection") -> str:
    """The connection that an option names, in its declared letter case."""
    from etlgen.spec.mistakes import Names, suggest

    known = Names("connection", project.connections)
    if typed.casefold() not in known:
        message = f"There is no connection `{typed}`. {suggest(typed, known.values())}"
        raise typer.BadParameter(message, param_hint=option)
    return known[typed.casefold()]
