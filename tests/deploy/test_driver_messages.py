"""What users read of the driver's errors."""

import contextlib
import os

import pytest

from etlgen.db import session
from etlgen.diagnostics import EtlgenError
from tests.engine import DSN_VARIABLE


@pytest.mark.live
@pytest.mark.parametrize("parameters", [(), ("1",)])
def test_an_error_is_the_servers_text_alone(database_pool, parameters):
    sql = f"DECLARE @a int = {'?' if parameters else 1}; THROW 50001, 'Too many: 2.', 1;"
    connection = session.connect_to(os.environ[DSN_VARIABLE], "Log", "the engine")
    with contextlib.closing(connection), pytest.raises(EtlgenError, match=r"^Reading: Too many: 2\.$"):
        list(session.rows(connection, "Reading", sql, *parameters))


@pytest.mark.parametrize(
    ("whole_string", "error", "remedy"),
    [
        ("", "Encryption not supported on SQL Server.", "To connect without it, set `encrypt: optional`"),
        ("Server=a", "Encryption not supported on SQL Server.", "To connect without it, set Encrypt=no"),
        ("", "TCP Provider: Error code 0x2749", "0x2749. Check the server's name and port"),
        ("", 'Cannot open database "EtlLog" requested by the login.', "Check that the database exists"),
    ],
)
def test_a_failed_connection_gets_its_remedy(monkeypatch, whole_string, error, remedy):
    def refuse(*args, **options):
        raise RuntimeError(f"[Microsoft][ODBC Driver 18 for SQL Server]{error}")

    monkeypatch.setenv("ETLGEN_DSN_LOG", whole_string)
    monkeypatch.setattr(session.driver(), "connect", refuse)
    with pytest.raises(EtlgenError, match=remedy):
        session.connect_to("Server=a", "Log", "a")
