"""Observe the interface of a `tower` executable. The same code records a release and checks today's Tower."""

import json
import re
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from typing import NamedTuple

from tests.compatibility import releases
from tests.support.loop import FakeClaude

JSON_COMMANDS = ("usage", "agents", "projects", "report", "search zeppelin", "search --show {hit}")
ROUTES = ("/api/usage", "/api/history", "/api/agents", "/api/projects", "/api/projects/{project}")

_JSON_TYPES = {dict: "object", list: "list", str: "text", bool: "boolean", int: "number", float: "number"}


def flags(scratch, tower, command=""):
    """Return the flags of a command and of those below it. One that takes a value ends in `=`."""
    text = scratch.run(tower, *command.split(), "--help").stdout
    _, _, lists = text.partition("\nOptions:\n")
    options, _, subcommands = lists.partition("\nCommands:\n")
    found = {command: []}
    for names, value in re.findall(r"^  (-[\w-]+(?:(?:,| /) -[\w-]+)*)( \S)?", options, re.MULTILINE):
        suffix = "=" if value else ""
        found[command] += [name + suffix for name in re.findall(r"-[\w-]+", names)]
    for name in re.findall(r"^  (\w[\w-]*)", subcommands, re.MULTILINE):
        found |= flags(scratch, tower, f"{command} {name}".strip())
    return found


def settings_keys(scratch, tower):
    return re.findall(r"^\W*([a-z_]+\.[a-z_.]+)\s", scratch.run(tower, "config").stdout, re.MULTILINE)


def fields(value, path=""):
    """Return the path of everything in a JSON value, and again with its type unless it is null."""
    found = {path}
    if value is not None:
        found.add(f"{path}: {_JSON_TYPES[type(value)]}")
    if isinstance(value, dict):
        for name, member in value.items():
            found |= fields(member, f"{path}.{name}")
    if isinstance(value, list):
        for member in value:
            found |= fields(member, f"{path}[]")
    return found


def without_implied_paths(found):
    """Return `fields` in order, without the bare paths that a typed one implies."""
    typed = {field.partition(": ")[0] for field in found if ": " in field}
    return sorted(found - typed)


def document(scratch, tower, command):
    """Return what one of JSON_COMMANDS prints."""
    if "{hit}" in command:
        command = command.format(hit=document(scratch, tower, "search zeppelin")[0]["id"])
    result = scratch.run(tower, *command.split(), "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def fill_empty_lists(scratch):
    """Give the `used` sample a running agent and a problem in its config, so that their fields show."""
    config = scratch.home / ".config/tower/config.json"
    scratch.write(config, json.loads(config.read_text()) | {"no_such_setting": 1})
    shutil.copy(scratch.bin / "bash", scratch.bin / "opencode")
    scratch.start("opencode", stdin=subprocess.PIPE)


def _printed_address(server):
    for line in server.stdout:
        if match := re.search(r"http://127\.0\.0\.1:\S*\w", line):
            return urllib.parse.urlsplit(match.group())
    raise AssertionError("`tower serve` ended without printing its address")


class Response(NamedTuple):
    status: int
    body: bytes


class Page:
    """A running `tower serve`."""

    def __init__(self, scratch, tower):
        server = scratch.start(tower, "serve", "--port", "0")
        self._address = _printed_address(server)

    def statuses(self):
        """Return the HTTP status of the page, of an unknown project, and of each route without the token."""
        found = {route: self._get(route).status for route in ("/", "/api/projects/unknown")}
        return found | {f"{route} with no token": self._get(route, token=False).status for route in ROUTES}

    def documents(self):
        """Return the JSON of each of ROUTES."""
        project = self._json("/api/projects")["projects"][0]["id"]
        return {route: self._json(route.format(project=project)) for route in ROUTES}

    def _json(self, route):
        return json.loads(self._get(route).body)

    def _get(self, route, token=True):
        address = self._address._replace(path=route, query=self._address.query if token else "")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(address.geturl(), timeout=60) as response:
                return Response(response.status, response.read())
        except urllib.error.HTTPError as error:
            with error:
                return Response(error.code, error.read())


class Case(NamedTuple):
    """A command whose exit status a script may rely on."""

    arguments: str
    session: str | None = None  # What a fake Claude Code does. With None, there is no client.
    setup: str | None = None  # The sample to begin with.
    env: dict[str, str] | None = None
    settings: str | None = None  # The text of the user's Claude Code settings.


_TERMINATE_THE_LOOP = """
import pathlib, signal
[owner] = pathlib.Path(os.environ["XDG_DATA_HOME"]).glob("tower/projects/*/owner")
os.kill(int(owner.read_text()), signal.SIGTERM)
time.sleep(30)
"""

CASES = {
    "unknown command": Case("nonsense"),
    "loop is done": Case("loop task", "end('DONE', 'All done')"),
    "loop has no client": Case("loop task"),
    "loop is blocked": Case("loop task", "end('BLOCKED', 'A question')"),
    "loop is capped": Case("loop task --max-sessions 1", "end('CONTINUE', 'More to do')"),
    "loop is stuck": Case("loop task", "end()"),
    "loop would be billed": Case("loop task", "end()", env={"ANTHROPIC_API_KEY": "made-up"}),
    "loop is logged out": Case("loop task", "emit(type='result', is_error=True, api_error_status=401)"),
    "loop gets SIGTERM": Case("loop task", _TERMINATE_THE_LOOP),
    "stop finds no loop": Case("stop"),
    "report finds no run": Case("report"),
    "usage is below the check": Case("--check 88 --provider claude", setup="used"),
    "usage is at the check": Case("usage --check 87", setup="used"),
    "Codex's usage is unknown": Case("usage --check 50 --provider codex"),
    "agy's usage is unknown": Case("usage --check 50 --provider agy"),
    "search has no hits": Case("search nothing", setup="used"),
    "search has no such id": Case("search --show unknown", setup="used"),
    "config refuses a value": Case("config set quota.inform_at high"),
    "config sets a project's value": Case("config set --project eviction.enabled false"),
    "doctor finds a fault": Case("doctor"),
    "install finds broken JSON": Case("install", settings="{"),
}


def exit_status(scratch, program, release, case):
    if case.setup:
        release.restore(case.setup, scratch, program)
    if case.session:
        FakeClaude(scratch, case.session)
    if case.settings:
        scratch.write(releases.user_settings(scratch), case.settings)
    result = scratch.run(program.tower, *case.arguments.split(), env=case.env)
    assert "Traceback" not in result.stderr
    assert "tower: unexpected" not in result.stderr
    return result.returncode
