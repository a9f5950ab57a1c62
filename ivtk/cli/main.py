"""The `ivtk` program, and the bare programs such as `compute-mfcc`."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

import click

from ivtk import __version__, parallel
from ivtk.cli import registry
from ivtk.errors import IvtkError

_OBJECTS_PER_COLLECTION = 50_000


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(registry.COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in registry.COMMANDS:
            return registry.load(cmd_name)
        if ctx.resilient_parsing:
            return None
        import difflib

        near = difflib.get_close_matches(cmd_name, registry.COMMANDS, n=2, cutoff=0.55)
        hint = f"did you mean {' or '.join(near)}?" if near else "ivtk --help lists them"
        raise click.UsageError(f"no command is named '{cmd_name}'; {hint}")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for stage, entries in registry.STAGES.items():
            with formatter.section(stage):
                formatter.write_dl([(entry.name, entry.summary) for entry in entries])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="ivtk", message="%(prog)s %(version)s")
def ivtk() -> None:
    """Speaker verification on short and noisy speech, in Kaldi's style.

    `ivtk COMMAND --help` gives a command's options and an example.
    """


def main() -> NoReturn:
    name = sys.argv[1] if sys.argv[1:] and sys.argv[1] in registry.COMMANDS else "ivtk"
    _run(name, lambda: ivtk.main(prog_name="ivtk", standalone_mode=False))


def bare() -> NoReturn:
    name = os.path.basename(sys.argv[0])
    _run(name, lambda: registry.load(name).main(prog_name=name, standalone_mode=False))


def _run(name: str, invoke: Callable[[], object]) -> NoReturn:
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115  (it was closed by 2>&-)
    # Imports make objects by the hundred thousand, and the default searches them again and again.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    # BLAS reads its thread count once, when NumPy is first imported.
    os.environ.update(parallel.thread_environment(parallel.thread_count()))
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        status = invoke()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        _fail(name, error.format_message() + ("" if name == "ivtk" else " (see --help)"), 2)
    except (IvtkError, OSError) as error:
        _fail(name, str(error), 1)
    except MemoryError:
        _fail(name, "out of memory; give the job more, or split the input", 1)
    except click.Abort:
        _fail(name, "interrupted", 128 + signal.SIGINT)
    sys.exit(status if isinstance(status, int) else 0)


def _fail(name: str, message: str, status: int) -> NoReturn:
    print(f"{name}: error: {message}", file=sys.stderr)
    sys.exit(status)
