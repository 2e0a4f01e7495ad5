"""The page's routes. The files in `static` hold no data; all of that comes as JSON, given the token."""

from __future__ import annotations

import re
import secrets
import time

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from tower.clients.lookups import Lookups
from tower.core.errors import TowerError, describe
from tower.core.json_fields import Json
from tower.monitor import agents, projects
from tower.monitor.page import charts
from tower.monitor.usage import survey

# On any port, for the sake of `ssh -L`.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create(token: str) -> Flask:
    app, lookups = Flask(__name__), Lookups()

    def has_token() -> bool:
        return secrets.compare_digest(request.args.get("token", "").encode(), token.encode())

    @app.before_request
    def admit() -> None:
        if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
            abort(403, "Tower answers only as 127.0.0.1 or localhost.")
        if request.endpoint not in ("index", "static") and not has_token():
            abort(403, "Open the address that `tower serve` printed, with its token.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> tuple[Json, int]:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 500
        if not isinstance(error, TowerError | OSError):
            app.logger.error("%r failed", request.path, exc_info=error)
        return {"error": describe(error)}, 500

    @app.get("/")
    def index() -> tuple[Response, int]:
        return app.send_static_file("index.html"), 200 if has_token() else 403

    @app.get("/api/usage")
    def usage() -> Json:
        return survey.document(survey.take(lookups))

    @app.get("/api/history")
    def history() -> Json:
        return {"series": charts.series(time.time())}

    @app.get("/api/agents")
    def census() -> Json:
        return agents.census()

    @app.get("/api/projects")
    def listing() -> Json:
        return projects.listing()

    @app.get("/api/projects/<id>")
    def project(id: str) -> Json:
        return projects.detail(id, time.time()) or abort(404, "No loop has run in such a project.")

    return app
