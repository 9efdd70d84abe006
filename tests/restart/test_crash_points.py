"""Every example package is failed and killed at every step, and a second run must end as an undisturbed one does.

Run with `-s` to see the number of crash points.
"""

import io
import os
import shutil
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.rehearsal.crashes import CrashTest, crashes_after_failure, crashes_in
from tests.rehearsal.snapshot import reused
from tests.restart.projects import SETUP, package, specs, trace
from tests.shared import ROOT, SHARED, needs_shared

pytestmark = pytest.mark.live

EXAMPLE, ACCEPTANCE = ROOT / "tests" / "example", SHARED / "acceptance"
INBOX = r"D:\Etl\Inbox"
DW = "CREATE SCHEMA dw;\nGO\n"
REGIONS = """
CREATE TABLE dbo.Region (RegionCode char(2), Name nvarchar(50));
INSERT INTO dbo.Region VALUES ('EU', N'Europe'), ('AS', N'Asia'), ('AF', N'Africa');
"""


def check(test, failing_step, *, succeeds=True, only=lambda crash: True, kill_after=False):
    assert test.undisturbed.succeeded == succeeds, test.undisturbed
    crashes = [*crashes_in(test.undisturbed, kill_after=kill_after), *crashes_after_failure(test, failing_step)]
    crashes = [crash for crash in crashes if only(crash)]
    faults = test.faults(crashes)
    print(f"\n{test.package}: {len(crashes)} crash points in {len(test.undisturbed.steps)} steps")
    assert not faults, "\n".join(f"{crash}: {problems}" for crash, problems in faults.items())


def fill_inbox(site, folder):
    for path in folder.iterdir():
        os.utime(shutil.copy(path, site.folder(INBOX)), (1_600_000_000,) * 2)


@pytest.fixture(scope="module")
def deployed_example(module_site):
    site = module_site(ROOT / "specs", {name: (EXAMPLE / f"{name}.sql").read_text() for name in ("Erp", "Dw")})
    for name in ("Outbox", "Rejects", "Downloads", "Checkpoints"):
        site.folder(rf"D:\Etl\{name}")
    return site


@pytest.fixture
def example(deployed_example):
    yield from reused(deployed_example)


def test_example_customers(example):
    example.db["Dw"].execute("INSERT INTO dw.Region VALUES ('XX', N'Gone')")
    example.db["Dw"].execute("INSERT INTO dw.Customer VALUES (1, 'C1', N'Old name', 'EU', '20260101')")
    test = CrashTest(example, "LoadCustomers", {"Customers_RetryDelaySeconds": 0})
    check(test, r"Customers\Attempts\Attempt\Apply")


def test_example_orders(example):
    example.db["Dw"].execute(
        "INSERT INTO dw.Customer VALUES (1, 'C1', N'a', 'EU', '20260101'), (2, 'C2', N'b', 'EU', '20260101')"
    )
    fill_inbox(example, EXAMPLE / "inbox")
    check(CrashTest(example, "LoadOrders"), "Apply")


def test_example_well_readings(example):
    check(CrashTest(example, "LoadWellReadings", volatile_columns=("LoadedByRun",)), "Apply")


def test_example_refunds(example):
    check(CrashTest(example, "SendRefunds", collected=r"D:\Etl\Outbox"), "Rename file")


def test_example_sql_tasks(example):
    check(CrashTest(example, "CloseMonth", volatile_columns=("ClosedAt",)), r"Record closing\Attempt\Run SQL")


def test_a_transaction_across_two_databases(site):
    """The example does without one, since it would build with a warning."""
    spec = (ROOT / "specs" / "close_month.yaml").read_text() + "transaction: required\n"
    month = site(specs(spec), {name: (EXAMPLE / f"{name}.sql").read_text() for name in ("Erp", "Dw")})
    test = CrashTest(month, "CloseMonth", volatile_columns=("ClosedAt",))
    check(test, r"Record closing\Attempt\Run SQL", kill_after=True)


def test_example_starter_with_checkpoints(example):
    check(CrashTest(example, "LoadBudget"), "Data Flow", succeeds=False, kill_after=True)


def test_sql_tasks_with_checkpoints(site):
    """The example with checkpoints is an unwritten starter, which never succeeds."""
    checkpointed = package("Night", trace("First"), trace("Last"), more=r"checkpoint_file: 'D:\Checkpoints\Night.xml'")
    night = site(specs(checkpointed), SETUP)
    night.folder(r"D:\Checkpoints")
    check(CrashTest(night, "Night"), r"Last\Attempt\Run SQL", kill_after=True)


@pytest.fixture
def supplier():
    """The address of a small archive on a local server."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("prices.csv", "1;2")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(archive.getvalue())))
            self.end_headers()
            self.wfile.write(archive.getvalue())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/prices.zip"
        server.shutdown()


def test_example_download_and_program(example, supplier):
    parameters = {
        "Download_Address": supplier,
        "Download_RetryDelaySeconds": 0,
        "Unpack_Program": sys.executable,
        "Unpack_Arguments": "-S -m zipfile -e prices.zip .",
    }
    check(CrashTest(example, "FetchPrices", parameters), r"Attempt\Download")


def test_example_batch(example):
    """The master's own steps, and each member's first, last and decisive ones."""
    fill_inbox(example, EXAMPLE / "inbox")
    test = CrashTest(example, "Nightly", volatile_columns=("LoadedByRun",))

    def is_tried(crash):
        step = crash.at.step
        if crash.earlier and "LoadWellReadings" in step:
            return False  # It runs beside the member that fails, so it may come before the failure.
        return step.startswith("Nightly") or step.endswith(("Initiate Package", "Apply", "Terminate Package"))

    check(test, "Run LoadCustomers", only=is_tried)


@needs_shared
def test_minimal(site):
    minimal = site(ACCEPTANCE / "minimal", {"Shop": REGIONS})
    minimal.db["Dw"].execute("INSERT INTO dw.Region VALUES ('XX', N'Gone')")
    check(CrashTest(minimal, "LoadRegions"), "Apply")


@needs_shared
def test_partner_drop(site):
    customers = """
    CREATE TABLE dw.Customer (CustomerId int, Code varchar(10));
    INSERT INTO dw.Customer VALUES (1, 'C1'), (2, 'C2');
    """
    drop = site(ACCEPTANCE / "partner_drop", {"Dw": DW + customers})
    drop.db["Dw"].execute(
        "INSERT INTO dw.PartnerOrder (OrderId, Revision, CustomerCode, OrderDate, Quantity, Price, CustomerId) "
        "VALUES (1015, 1, 'C1', '20260218', 1, 3, 1), (1017, 3, 'C2', '20260218', 1, 3, 2)"
    )
    fill_inbox(drop, ACCEPTANCE / "partner_drop" / "inbox")
    check(CrashTest(drop, "LoadOrders"), "Apply")


@needs_shared
def test_payments(site):
    payments = """
    CREATE TABLE dbo.ApprovedPayment (
        PaymentId int, Payee nvarchar(70), Iban varchar(34), Amount decimal(18,2), DueDate date
    );
    INSERT INTO dbo.ApprovedPayment VALUES
        (1, N'Acme', 'XX01', 12.5, '20260203'), (2, N'Zoë; "Z"', 'XX02', 3, '20260204');
    """
    bank = site(ACCEPTANCE / "payments", {"Finance": payments})
    bank.folder(r"\\files\bank\out")
    check(CrashTest(bank, "SendPayments", collected=r"\\files\bank\out"), "Record intent")


@needs_shared
def test_star(site):
    """On the second night, with a late version, a delete, and a lookup in another database."""
    folder = ACCEPTANCE / "star"
    star = site(folder, {"Erp": (folder / "night1.sql").read_text()})
    names = ("LoadCustomers", "LoadProducts", "LoadSales")
    assert all(star.run(name).succeeded for name in names)
    star.db["Erp"].run_script((folder / "night2.sql").read_text())
    for name in names:
        check(CrashTest(star, name), "Apply")


CHANGES = """
package: Changes
tasks:
  - task: Rows
    source: {connection: Dw, table: dbo.Line}
    target: {connection: Dw, table: dbo.Copy, mode: %s, undo: true}
    columns: {Id: int not null, Invoice: int not null, N: int, Changed: {type: int not null, write: false}}
    watermark: {column: Changed, overlap: 0}
    rules: [{rule: Positive, expect: N > 0}]
    limits: {max_rejected: 5}
    %s
"""


@pytest.mark.parametrize(
    "keys",
    [("upsert", "key: [Id]\n    deletes: remove"), ("replace_groups", "group: [Invoice]")],
    ids=lambda keys: keys[0],
)
def test_deletes_and_groups_beside_a_held_row(site, keys):
    lines = "CREATE TABLE dbo.Line (Id int, Invoice int, N int, Changed int);"
    lines += "INSERT INTO dbo.Line VALUES (1, 1, 1, 1), (2, 1, 0, 2), (3, 2, 1, 3), (4, 2, 1, 4);"
    night = site(specs() | {"changes.yaml": CHANGES % keys}, {"Dw": lines})
    assert night.run("Changes").succeeded
    night.db["Dw"].execute(
        "DELETE FROM dbo.Line WHERE Id = 4; UPDATE dbo.Line SET N = N + 1, Changed = 9 WHERE Id > 1;"
    )
    check(CrashTest(night, "Changes"), "Apply")


WAREHOUSE_SOURCES = f"""
CREATE SCHEMA [Field Data];
GO
{REGIONS}
CREATE TABLE dbo.Customer (
    CustNo int, Name nvarchar(100), RegionCode char(2), CreditLimit decimal(18,2), Notes nvarchar(max),
    Created datetime2(3), IsTest bit
);
INSERT INTO dbo.Customer VALUES (1, N'a', 'EU', 5, N'note', '20260101', 0), (2, N'b', NULL, NULL, NULL, '20260102', 0);
CREATE TABLE [Field Data].[Meter Readings] (
    MeterId int, [Read At] datetime2(0), Volume decimal(12,3), ErrorCode varchar(10)
);
INSERT INTO [Field Data].[Meter Readings] VALUES
    (1, '20260101', 1, NULL), (2, '20260101', NULL, 'E1'), (3, '20260101', 3, NULL), (4, '20260101', 4, 'E2');
"""


@pytest.fixture(scope="module")
def deployed_warehouse(module_site):
    return module_site(ACCEPTANCE / "warehouse", {"Erp": WAREHOUSE_SOURCES, "Dw": (EXAMPLE / "Dw.sql").read_text()})


@pytest.fixture
def warehouse(deployed_warehouse):
    yield from reused(deployed_warehouse)


@needs_shared
def test_warehouse_customers(warehouse):
    check(CrashTest(warehouse, "LoadCustomers"), "Run SQL")


@needs_shared
def test_warehouse_unstaged_readings(warehouse):
    warehouse.db["Dw"].execute("INSERT INTO dw.Reading VALUES (9, '20250101', 9, NULL)")
    check(CrashTest(warehouse, "LoadReadings", {"Readings_MaxRejected": "1"}), "Data Flow")


@needs_shared
def test_warehouse_starter(warehouse):
    check(CrashTest(warehouse, "LoadBudget"), "Data Flow", succeeds=False)
