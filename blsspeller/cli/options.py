"""Options that several commands share."""

import functools
import logging
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from blsspeller.errors import SettingsError
from blsspeller.parallel.resources import Resources, parse_size

_log = logging.getLogger("blsspeller")


def _parse_memory(ctx: click.Context, param: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_size(text)
    except SettingsError as error:
        raise click.BadParameter(str(error)) from error


def parse_percentages(
    ctx: click.Context, param: click.Parameter, text: str | None
) -> tuple[float, ...] | None:
    """The callback of an option such as `--bls 70,90,95`."""
    if text is None:
        return None
    try:
        return tuple(map(float, text.replace("%", " ").replace(",", " ").split()))
    except ValueError as error:
        raise click.BadParameter(f"give percentages such as 70,90,95, not {text!r}") from error


chromosome_names_option = click.option(
    "--chromosome-names",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A table of two names for each chromosome, where a BED's are not the run's.",
)

_RESOURCE_OPTIONS = (
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        show_default="the CPUs that this process may use",
        help="Tasks to run at once.",
    ),
    click.option(
        "--memory",
        metavar="SIZE",
        callback=_parse_memory,
        show_default="4G, or less under a cgroup or SLURM limit",
        help="Memory for all workers together.",
    ),
    click.option(
        "--tmp-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="Keep intermediate files here, not in the output folder.",
    ),
    click.option(
        "--force", is_flag=True, help="Replace an earlier result, or compute a stored one again."
    ),
    click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
)


def resource_options(
    command: Callable[..., None], *, in_threads: bool = False
) -> Callable[..., None]:
    """Add the options of long commands, and pass them on as one argument, `resources`."""

    @functools.wraps(command)
    def with_resources(**options: Any) -> None:
        given = {field.name: options.pop(field.name) for field in fields(Resources)}
        if given["quiet"]:
            _log.setLevel(logging.WARNING)
        if in_threads and given.pop("scheduler") is not None:
            _log.warning("This command runs on this machine alone, so --scheduler has no effect.")
        resources = Resources(**{name: value for name, value in given.items() if value is not None})
        command(resources=resources, **options)

    on_dask = "Run on the workers of this Dask scheduler."
    scheduler = click.option("--scheduler", metavar="ADDRESS", help=on_dask, hidden=in_threads)
    for option in (scheduler, *reversed(_RESOURCE_OPTIONS)):
        option(with_resources)
    return with_resources


thread_options = functools.partial(resource_options, in_threads=True)
"""For commands that use no cluster. They take --scheduler, so that a script may give it to all."""
