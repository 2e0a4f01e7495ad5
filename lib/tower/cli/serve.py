"""`tower serve`"""

from __future__ import annotations

import signal
import webbrowser

import click

from tower.monitor.page import server


@click.command("serve")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8737, show_default=True, help="0 takes any free port."
)
@click.option("--open", "open_browser", is_flag=True, help="Open the page in your browser.")
def command(port: int, open_browser: bool) -> None:
    """Show usage, agents and projects on a local page.

    The page is read-only, is served on 127.0.0.1 alone, and needs the token in the address that is printed.

    \b
    Example:
      tower serve --open
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # An orderly exit ends the lookups.
    page = server.listen(port)
    click.echo(f"Tower is at {page.address}\nCtrl-C ends it.")
    if open_browser and not webbrowser.open(page.address):
        click.echo("No browser was found; open that address yourself.", err=True)
    page.serve()
