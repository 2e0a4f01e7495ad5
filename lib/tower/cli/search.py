"""`tower search`."""

from __future__ import annotations

import difflib
import json
import sys
from functools import partial

import click

from tower.core import text
from tower.core.errors import TowerError
from tower.search import hits, scope, views
from tower.search.scope import Scope

MOST_HITS = 1000


class _AnyText(click.Command):
    """Takes `-rf` or `--no-verify` as words of the query. A misspelt option of its own is still an error."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # Shell completion.
            return super().parse_args(ctx, args)
        own = {name: it for it in self.get_params(ctx) if isinstance(it, click.Option) for name in it.opts}
        options: list[str] = []
        words: list[str] = []
        rest = iter(args)
        for argument in rest:
            if argument == "--":
                words += rest
            elif argument in own and not own[argument].is_flag:
                if (value := next(rest, None)) is None:
                    raise click.BadOptionUsage(argument, f"Option {argument!r} requires an argument.", ctx)
                options += [argument, value]
            elif argument in own or _resembles(argument, list(own)):
                options.append(argument)
            else:
                words.append(argument)
        return super().parse_args(ctx, [*options, "--", *words])


def _resembles(argument: str, options: list[str]) -> bool:
    name = argument.partition("=")[0]
    return (
        name.startswith("--")
        and " " not in name
        and bool(difflib.get_close_matches(name, options, cutoff=0.8))
    )


@click.command("search", cls=_AnyText)
@click.argument("query", nargs=-1)
@click.option(
    "--limit",
    type=click.IntRange(1, MOST_HITS),
    default=10,
    metavar="N",
    show_default=True,
    help="The most hits to give.",
)
@click.option("--project", is_flag=True, help="Search every session of this project.")
@click.option(
    "--transcript",
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE",
    help="Search this transcript, its subagents and its saved output.",
)
@click.option("--show", metavar="ID", help="Print one entry whole. The start of an id will do.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: a list of hits, best first.")
def command(
    query: tuple[str, ...], limit: int, project: bool, transcript: str | None, show: str | None, as_json: bool
) -> None:
    """Search the history, compacted parts included.

    Prompts, replies, tool calls and results, subagents and evicted output are searched: those of this
    session, or, outside one and under the loop, of this project. QUERY is plain text, in any language.

    \b
    Examples:
      tower search why did we drop the redis cache
      tower search --project "undefined symbol" --limit 3
      tower search --show 3f2a9c1e
    """
    if bool(query) == (show is not None):
        raise click.UsageError("Give either a QUERY or --show ID.")
    if project and transcript is not None:
        raise click.UsageError("Give either --project or --transcript, not both.")
    if transcript is not None:
        searched = scope.of_transcript(transcript)
    else:
        searched = scope.of_project(_tell) if project else scope.default(_tell)

    if show is not None:
        whole = _entry(searched, show)
        click.echo(_json(views.whole_json(whole)) if as_json else views.page(whole))
        return
    found = hits.find(searched, " ".join(query), limit, _tell)
    if as_json:
        click.echo(_json([views.hit_json(hit) for hit in found]))
    else:
        stress = partial(click.style, bold=True) if sys.stdout.isatty() else str
        click.echo(views.listing(found, searched, stress))


def _entry(searched: Scope, id: str) -> hits.Whole:
    whole = hits.show(searched, id, _tell)
    if whole:
        return whole
    if searched.kind == scope.SESSION:  # The id may be from a search with --project.
        return _entry(scope.of_project(_tell), id)
    raise TowerError(
        f"no entry in {views.place(searched)} has the id {text.one_line(id)!r}",
        hint="each hit of `tower search QUERY` starts with its id",
    )


def _json(value: object) -> str:
    """Other scripts stay readable; what could steer a terminal is escaped."""
    dumped = json.dumps(value, indent=2, ensure_ascii=False)
    return dumped if text.printable(dumped) == dumped else json.dumps(value, indent=2)


def _tell(news: str) -> None:
    click.echo(text.printable(f"tower: {news}"), err=True)
