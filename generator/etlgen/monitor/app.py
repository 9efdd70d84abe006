"""The monitor's pages."""

import functools
from importlib.resources import files
from pathlib import PurePosixPath

import jinja2
from flask import Flask, Response, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from etlgen.catalog import hex_code
from etlgen.diagnostics import EtlgenError
from etlgen.error_text import plain_error
from etlgen.monitor import charts, review, typed, words
from etlgen.monitor.board import NoPackages, read_board, read_tile
from etlgen.monitor.causes import cause
from etlgen.monitor.guard import Guard, add_headers
from etlgen.monitor.log import BadRequest, Log, NotFound
from etlgen.monitor.metrics import metrics_text
from etlgen.monitor.reject_filter import KINDS, STATES
from etlgen.monitor.reject_pages import add_reject_pages
from etlgen.monitor.run import MAY_BE_CUT, read_run, shown_counts
from etlgen.monitor.trends import read_trends
from etlgen.report import counted

_REFRESH_SECONDS = 15


def create_app(log: Log, guard: Guard) -> Flask:
    app = _new_app(log, guard)
    add_reject_pages(app, log, guard)

    @app.get("/")
    def board() -> str:
        return render_template("board.html", board=read_board(log), search=request.args.get("q", "").strip())

    @app.get("/runs/<int(max=2147483647):run_id>")
    def run(run_id: int) -> str:
        report = read_run(log, run_id)
        timeline = charts.timeline(report.run, report.tasks, report.now)
        return render_template("run.html", report=report, timeline=timeline, may_be_cut=MAY_BE_CUT)

    @app.get("/trends")
    def trends() -> str:
        given = request.args
        before, until = typed.whole_number(given.get("before")), typed.day(given.get("until"))
        found = read_trends(log, given.get("package", ""), given.get("task", ""), before, until)
        return render_template(
            "trends.html",
            trends=found,
            tile=read_tile(log, found.package["PackageId"]),
            charts=[chart for series in found.series if (chart := charts.chart(series, log.zone))],
            until=until,
            is_latest=not before and not until,
        )

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(metrics_text(log), content_type="text/plain; version=0.0.4; charset=utf-8")

    return app


def _new_app(log: Log, guard: Guard) -> Flask:
    folder = files("etlgen.templates") / "monitor"
    app = Flask(__name__, template_folder=str(folder), static_folder=str(folder / "static"))
    app.config["MAX_CONTENT_LENGTH"] = 100_000
    app.jinja_options = {"undefined": jinja2.StrictUndefined, "trim_blocks": True, "lstrip_blocks": True}
    filters = words.duration, words.listed, words.number, counted, words.shorten, plain_error, hex_code, shown_counts
    app.jinja_env.filters |= {each.__name__: each for each in filters}
    app.jinja_env.filters["moment"] = functools.partial(words.moment, zone=log.zone)
    app.jinja_env.globals |= {
        "project": log.project,
        "zone": str(log.zone),
        "looks": words.LOOKS,
        "link": words.link,
        "cause_of": cause,
        "kinds": KINDS,
        "states": STATES,
        "longest_note": review.LONGEST_NOTE,
        "longest_name": review.LONGEST_NAME,
        "refresh_seconds": _REFRESH_SECONDS,
    }
    app.before_request(guard.check_request)
    app.after_request(add_headers)
    app.register_error_handler(EtlgenError, _problem_page)
    app.register_error_handler(HTTPException, _refusal)
    app.after_request(_static_types)
    return app


def _problem_page(error: EtlgenError) -> ResponseReturnValue:
    status, title = {
        NotFound: (404, "Not found"),
        BadRequest: (400, "That did not work"),
        NoPackages: (503, "No package to show yet"),
    }.get(type(error), (503, "The log cannot be read"))
    return render_template("problem.html", title=title, message=str(error), is_down=status == 503), status


def _refusal(error: HTTPException) -> ResponseReturnValue:
    """Plain text, which tells a stranger nothing of the project."""
    headers = dict(error.get_headers()) | {"Content-Type": "text/plain; charset=utf-8"}
    return f"{error.name}. {error.description}\n", error.code or 500, headers


def _static_types(response: Response) -> Response:
    """On Windows a file's type comes from the registry, where scripts are often text/plain, which nosniff blocks."""
    types = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
    if request.endpoint == "static" and response.status_code == 200:
        response.mimetype = types.get(PurePosixPath(request.path).suffix, "application/octet-stream")
    return response
