"""Make commands meet faults at seeded moments in every stage, and check that each recovers.

python -m benchmarks.survive            # discover, fdr and align
python -m benchmarks.survive discover --kills 200 --seed 1
"""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import click

from tests.trials import Subject, Verdict, example_subjects

_OTHER_FAULTS = ("fill disk", "kill worker", "damage shard", "interrupt", "terminate")


def _trials(subject: Subject, kills: int, others: int, seed: int) -> Iterator[tuple[str, Verdict]]:
    """Stages take turns, so that the short ones are hit too."""
    stages = subject.usual[1]
    names = [name for name, _ in stages]
    steps = [i for i, name in enumerate(names) if f"after {name}" in names and name != "commit"]
    plan = [
        (("kill all", "kill parent")[number // len(stages) % 2], number % len(stages))
        for number in range(kills)
    ]
    for fault in _OTHER_FAULTS:
        after = fault == "damage shard"  # when there are sure to be some
        plan += [(fault, step + after) for step in islice(cycle(steps), others)]
    for number, (fault, stage) in enumerate(plan):
        click.echo(f"{subject.arguments[0]}: {fault} in {stages[stage][0]!r}", err=True)
        verdict = subject.trial(fault, stage, f"{seed}/{number}")
        if _met_its_fault(fault, verdict):
            yield fault, verdict


def _met_its_fault(fault: str, verdict: Verdict) -> bool:
    """A fault may come too early or too late to matter, and that run is not counted."""
    hits = {"kill worker": verdict.workers, "damage shard": verdict.shards_redone}
    return bool(hits.get(fault, verdict.code))


@click.command()
@click.argument("commands", nargs=-1, type=click.Choice(["discover", "fdr", "align"]))
@click.option("--kills", default=50, help="Runs of each command that get SIGKILL.")
@click.option("--others", default=5, help="Runs of each command that meet each other fault.")
@click.option("--seed", default=0)
@click.option("--fit", is_flag=True, help="Let align fit its model, which is slow.")
def main(commands: tuple[str, ...], kills: int, others: int, seed: int, fit: bool) -> None:
    """Stops at the first run that does not recover, and leaves its folder."""
    folder = Path(tempfile.mkdtemp(prefix="survive-"))
    click.echo("| Command | Fault | Runs, all recovered | Stages | Longest stop, s | Shards kept |")
    click.echo("|---" * 6 + "|")
    for name, subject in example_subjects(folder, fit=fit).items():
        if commands and name not in commands:
            continue
        verdicts: dict[str, list[Verdict]] = {}
        for fault, verdict in _trials(subject, kills, others, seed):
            verdicts.setdefault(fault, []).append(verdict)
        for fault, some in verdicts.items():
            stop = max((verdict.seconds_to_stop for verdict in some if verdict.code), default=0)
            kept = sum(verdict.shards_kept for verdict in some)
            found = kept + sum(verdict.shards_redone for verdict in some)
            stages = len({verdict.stage for verdict in some})
            click.echo(
                f"| {name} | {fault} | {len(some)} | {stages} | {stop:.2f} | {kept}/{found} |"
            )
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
