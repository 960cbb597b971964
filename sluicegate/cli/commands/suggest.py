"""`sluicegate suggest`."""

from pathlib import Path

import click

from sluicegate.cli.options import rules_option, since_option, state_option, store_option
from sluicegate.cli.reading import read_log
from sluicegate.display import visible
from sluicegate.policy.load.loading import build_policy, read_files
from sluicegate.policy.load.problems import BadRules
from sluicegate.review.rewriting import with_additions
from sluicegate.review.suggestions import Suggestions
from sluicegate.store import LogReader
from sluicegate.store.records import LogFilter


@click.command("suggest")
@rules_option
@since_option
@state_option
@store_option
def command(rules: Path, since: float | None, state: Path, store: str | None) -> None:
    """Print the rules again, with additions for what was refused or would have been.

    Each addition is marked "suggested" and has the strictest labels, but a route gets its tool's effect. Review them:
    an attack is refused too. No file is changed, and nothing is suggested that would open the gate or keep a Bcc.
    """
    files, folder = read_files(rules), rules if rules.is_dir() else rules.parent
    found = Suggestions(build_policy(files, folder))

    async def learn(opened: LogReader) -> None:
        async for _, entry in opened.walk(LogFilter(since=since)):
            found.learn(entry)

    read_log(state, store, learn)
    found.finish()
    text = with_additions(files.values(), found.additions)
    click.echo(text.encode(), nl=False)
    click.echo(f"Additions to review: {len(found.additions)}.", err=True)
    for remark in found.remarks:
        click.echo(visible(remark), err=True)
    for reason, count in found.declined.most_common():
        click.echo(f"Nothing is suggested for {count} x {reason}; see `sluicegate log --summary`.", err=True)
    try:
        build_policy({"the suggested rules": text.encode()}, folder)
    except BadRules as bad:
        click.echo(visible(f"Mend these before you use them:\n{bad}", keep="\n"), err=True)
