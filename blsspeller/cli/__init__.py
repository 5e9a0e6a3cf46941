"""The command line. Commands import their work when they run, so that --help is quick."""

import atexit
import gc
import os
from importlib import import_module
from typing import Any

import click

from blsspeller import __version__
from blsspeller.cli.process import INTERRUPTED, messages_on_stderr, prompt_stop
from blsspeller.errors import BlsspellerError, SettingsError

# Each command is the function `command` of the module of its name, in the order of use.
_COMMANDS = (
    "prepare", "discover", "filter", "fdr", "cluster", "locate", "compare", "enrich", "report",
    "align", "train", "simulate", "draw",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with messages_on_stderr(), prompt_stop():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (BlsspellerError, OSError, MemoryError) as error:
            click.echo(f"Error: {_describe(error)}", err=True)
            ctx.exit(2 if isinstance(error, SettingsError) else 1)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "the machine ran out of memory; lower --memory or --jobs"
    return str(error)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__, prog_name="blsspeller")
def main() -> None:
    """Find the DNA motifs that stay conserved in the promoters of related species."""
    # Or NumPy's import starts a thread for each CPU, whatever --jobs says.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # the last collection would visit every object for nothing
