"""The SQL of wide loads. A statement that lists columns in a way that outlines cannot shorten slows every lint."""

import json
import random

from etlgen.build.database import read_scripts
from etlgen.tsql import split_batches
from tests.spec.helpers import load, write

TYPES = ["int", "bit", "date", "decimal(9,2)", "nvarchar(20)", "varchar(9)"]


def wide_load(folder, width):
    """Its batches. Each width has its own order of types."""
    chance = random.Random(width)
    columns = {"Id": "int not null", "At": "date not null"} | {f"C{n}": chance.choice(TYPES) for n in range(width)}
    write(folder, load(columns=json.dumps(columns), watermark="{column: At}"))
    scripts = [text for path, text in read_scripts(folder, None)["Dw"] if "package." in path]
    return [batch.text.strip() + "\n" for text in scripts for batch in split_batches(text)]
