"""The real command line, with the live tests' workarounds when the engine is Babelfish."""

import time
from unittest.mock import patch

from etlgen.cli import main
from etlgen.db import deploy, run_batch
from etlgen.db.sign_in import parse_connection_string
from etlgen.diagnostics import EtlgenError
from etlgen.runner.server import Server, ServerDatabase
from tests.engine import Database, is_babelfish
from tests.sessions import driver_wires
from tests.wire import wires

databases = {}
create, drop = Server.create, Server.drop


def run_rewritten(session, sql):
    if session not in databases:
        databases[session] = Database(session.cursor().execute("SELECT DB_NAME()").fetchall()[0][0])
    return run_batch(session, databases[session]._for_babelfish(sql))


def open_session(database, *, is_retained=False):
    return Database(parse_connection_string(database.odbc)["database"]).open_session(is_retained=is_retained)


def create_in_turn(server, name, attempts=20):
    """Babelfish refuses one of two databases that are created or dropped at the same moment."""
    try:
        create(server, name)
    except EtlgenError as error:
        if attempts == 1 or "concurrently" not in str(error):
            raise
        time.sleep(0.1)
        create_in_turn(server, name, attempts - 1)


def leave_and_drop(server, name):
    wires.leave(name)
    driver_wires.leave(name)
    drop(server, name)


def workarounds():
    """Patches, not yet started."""
    changes = [(deploy, "run_batch", run_rewritten), (ServerDatabase, "open_session", open_session)]
    changes += [(Server, "create", create_in_turn), (Server, "drop", leave_and_drop)]
    return [patch.object(*change) for change in changes if is_babelfish()]


if __name__ == "__main__":
    for each in workarounds():
        each.start()
    main()
