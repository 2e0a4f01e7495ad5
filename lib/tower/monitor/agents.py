"""Which coding agents are installed, and their running sessions."""

from __future__ import annotations

from rich import box
from rich.table import Table
from rich.text import Text

from tower.core import text, times
from tower.core.json_fields import Json
from tower.monitor import agent_processes
from tower.monitor.formatting import short_path

VERSION = 1


def census() -> Json:
    running = sorted(agent_processes.sessions(), key=lambda session: session.started_at)
    tools = [_tool(tool, [it for it in running if it.tool is tool]) for tool in agent_processes.TOOLS]
    installed = sum(tool["installed"] for tool in tools)
    summary = f"{installed} of {len(tools)} installed, {text.plural(len(running), 'session')}"
    return {"version": VERSION, "tools": tools, "summary": summary}


def _tool(tool: agent_processes.Tool, sessions: list[agent_processes.Session]) -> Json:
    return {
        "name": tool.name,
        "title": tool.title,
        "installed": agent_processes.installed(tool),
        "sessions": len(sessions),
        "running": [
            {"pid": it.pid, "started_at": int(it.started_at), "folder": it.folder and short_path(it.folder)}
            for it in sessions
        ],
    }


def table(found: Json, now: float) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    drawn.add_column("Tool", no_wrap=True)
    drawn.add_column("Installed", no_wrap=True)
    drawn.add_column("Sessions", justify="right", no_wrap=True)
    drawn.add_column("Running in", overflow="fold")
    for tool in found["tools"]:
        places = (
            Text.assemble(
                text.one_line(it["folder"] or "?"), (f" for {times.span(now - it['started_at'])}", "dim")
            )
            for it in tool["running"]
        )
        drawn.add_row(
            tool["name"],
            Text("yes", "green") if tool["installed"] else "no",
            Text(str(tool["sessions"]), "bold" if tool["sessions"] else "dim"),
            Text("\n").join(places),
            style=None if tool["installed"] or tool["sessions"] else "dim",
        )
    return drawn
