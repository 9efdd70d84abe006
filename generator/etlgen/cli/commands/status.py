"""etlgen status"""

import contextlib
import sys
from typing import Annotated

import typer

from etlgen.cli.options import DEFAULT_SPECS, Env, Scratch, SpecsFolder, TextOrJson, project_of_log


def command(
    specs: SpecsFolder = DEFAULT_SPECS,
    env: Env = None,
    scratch: Scratch = False,
    output_format: Annotated[TextOrJson, typer.Option("--format", help="A table, or JSON.")] = TextOrJson.text,
) -> None:
    """Print each package's state, worst first. Exits with 1 if anything is red or the log cannot be read."""
    from etlgen.monitor.board import read_board
    from etlgen.monitor.log import LiveLog
    from etlgen.monitor.patience import NoAnswer, exit_now
    from etlgen.monitor.terminal import board_json, print_board

    with contextlib.closing(LiveLog(project_of_log(specs, env, scratch))) as log:
        try:
            board = read_board(log)
        except NoAnswer as error:
            print(f"error: {error}", file=sys.stderr)
            exit_now(1)
    if output_format is TextOrJson.json:
        print(board_json(board))
    else:
        print_board(board)
    raise typer.Exit(1 if board.red else 0)
