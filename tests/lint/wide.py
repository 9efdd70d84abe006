"""The SQL of wide loads. A statement that lists columns in a way that outlines cannot shorten slows every lint."""

import json
import random

from etlgen.build.database import read_scripts
from etlgen.tsql import split_batches

PROJECT = "{project: P, connections: {Db: {server: s, database: d}}, logging: {connection: Db}}"
WIDE = """
package: Wide
tasks:
- task: Copy
  source: {connection: Db, table: dbo.A}
  target: {connection: Db, table: dbo.B, mode: upsert}
  key: [Id]
  watermark: {column: At}
  columns: """
TYPES = ["int", "bit", "date", "decimal(9,2)", "nvarchar(20)", "varchar(9)"]


def wide_load(folder, width):
    """Its batches. Each width has its own order of types."""
    chance = random.Random(width)
    columns = {"Id": "int not null", "At": "date not null"} | {f"C{n}": chance.choice(TYPES) for n in range(width)}
    (folder / "project.yaml").write_text(PROJECT)
    (folder / "Wide.yaml").write_text(WIDE + json.dumps(columns))
    scripts = [text for path, text in read_scripts(folder, None)["Db"] if "package." in path]
    return [batch.text.strip() + "\n" for text in scripts for batch in split_batches(text)]
