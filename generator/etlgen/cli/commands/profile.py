"""etlgen profile"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from etlgen.cli import data_options as options
from etlgen.cli.options import DEFAULT_SPECS, Env, TextOrJson, connection_named


def command(
    context: typer.Context,
    source: Annotated[str, typer.Argument(help="A text file, a workbook, or a connection of the project.")],
    table: Annotated[str | None, typer.Argument(help="For a connection, the table or view.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--specs", help="The specs folder. Its types and `sensitive` keys apply.")
    ] = None,
    output_format: Annotated[TextOrJson, typer.Option("--format", help="How to print the profile.")] = TextOrJson.text,
    rows: options.Rows = options.DEFAULT_ROWS,
    env: Env = None,
    encoding: options.Encoding = None,
    delimiter: options.Delimiter = None,
    quote: options.Quote = None,
    escape: options.Escape = None,
    widths: options.Widths = None,
    record_length: options.RecordLength = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    skip_rows: options.SkipRows = None,
    dates: options.Dates = None,
    decimal: options.Decimals = None,
) -> None:
    """Describe the data of a file or a table, and suggest the narrowest types and first rules."""
    from etlgen.profiler.files import profile_file
    from etlgen.profiler.text import profile_lines
    from etlgen.spec import names

    conventions = {str(choice) for choice in (dates, decimal) if choice}
    if table_name := options.checked("TABLE", names.table_name, table):
        from etlgen.profiler.sources import profile_table
        from etlgen.spec import load_specs

        options.refuse_given(context, "a table", "encoding", *options.LAYOUT)
        specs = load_specs(folder or DEFAULT_SPECS, env)
        connection = connection_named(specs.project, source, "SOURCE")
        profile = profile_table(specs, connection, table_name, rows, conventions)
    elif Path(source).is_file():
        layout, load = options.layout(context, Path(source)), None
        if folder:
            from etlgen.profiler.sources import load_of_file
            from etlgen.spec import load_specs

            load = load_of_file(load_specs(folder, env), Path(source))
        else:
            options.refuse_given(context, "a file without --specs", "env")
        profile = profile_file(load, Path(source), layout, rows, conventions)
    else:
        raise typer.BadParameter(f"{source} is not a file. For a table, give its connection and its name.")
    if output_format is TextOrJson.json:
        print(json.dumps(asdict(profile), indent=2))
    else:
        print("\n".join(profile_lines(profile)))
