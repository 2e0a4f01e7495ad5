"""`tower serve`"""

from __future__ import annotations

import signal
import webbrowser

import click

from tower.monitor.page import server


@click.command("serve")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8737,
    show_default=True,
    help="Listen on this port. With 0, Tower picks a free one.",
)
@click.option("--open", "open_browser", is_flag=True, help="Open the page in your browser.")
def command(port: int, open_browser: bool) -> None:
    """Show usage, agents and projects on a local page.

    The page is read-only, and is served only on 127.0.0.1. Open the address that this command prints: it
    holds the token that the page needs.

    \b
    Example:
      tower serve --open
    """
    # Treat TERM as Ctrl-C. An orderly exit also ends the clients that lookups have started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    page_server = server.listen(port)
    click.echo(f"Tower is at {page_server.address}")
    click.echo("Press Ctrl-C to stop.")
    if open_browser and not webbrowser.open(page_server.address):
        click.echo("Tower found no browser. Open that address yourself.", err=True)
    page_server.serve()
