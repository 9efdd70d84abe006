"""The files of output/deploy: what a DBA runs on the real server."""

from typing import NamedTuple

from etlgen import __version__
from etlgen.plan.context import digest
from etlgen.quoting import sql_name
from etlgen.spec.project import Project
from etlgen.sqltypes import utf16_length

_LONGEST_JOB_NAME = 128
_MAJOR_VERSIONS = {2017: 14, 2019: 15, 2022: 16}


class Job(NamedTuple):
    name: str
    package: str
    start_time: str
    """T-SQL: a number that reads HHmmss, or NULL for a job with no schedule."""


def plan_deploy(project: Project) -> dict[str, dict[str, object]]:
    """Each file's name, with the values for its template."""
    name, logging = project.project, project.logging
    log = project.connections[logging.connection]
    jobs = [
        Job(_job_name(f"{name} - {batch}"), f"{batch}.dtsx", _start_time(settings.start))
        for batch, settings in project.batches.items()
    ]
    # Agent starts a step with QUOTED_IDENTIFIER off.
    purge = f"SET QUOTED_IDENTIFIER ON; EXEC {sql_name(logging.schema_, 'Purge')};"
    files: dict[str, dict[str, object]] = {
        "catalog.sql": {
            "project": name,
            "package_parameters": sorted({name for each in project.packages for name, _ in each.parameters}),
            "ispac": f"C:\\Deploy\\{name}.ispac",
            "ssis_version": project.ssis_version,
            "major_version": _MAJOR_VERSIONS[project.ssis_version],
        },
        "purge-job.sql": {
            "server": log.server,
            "database": log.database,
            "purge_job": _job_name(f"Purge {log.database}.{logging.schema_}"),
            "purge": purge,
        },
        "watch-job.sql": {
            "project": name,
            "server": log.server,
            "database": log.database,
            "watch_job": _job_name(f"Watch {name}"),
            "next_alert": sql_name(logging.schema_, "NextAlert"),
        },
        "register-event-source.ps1": {},
        "smoke-test.ps1": {
            "ssis_version": project.ssis_version,
            "provider": log.provider,
            "etlgen_version": __version__,
        },
    }
    return files | ({"batch-jobs.sql": {"project": name, "jobs": jobs}} if jobs else {})


def _job_name(name: str) -> str:
    """Agent's documentation forbids a percent sign. A name that had to change gets a digest, to stay distinct."""
    if "%" not in name and utf16_length(name) <= _LONGEST_JOB_NAME:
        return name
    return f"{name.replace('%', '_')[:55]} {digest(name)}"


def _start_time(start: str | None) -> str:
    return str(int(start.replace(":", "")) * 100) if start else "NULL"
