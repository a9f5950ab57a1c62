"""What every command shares: Kaldi's option spelling, --config, an example and the last line."""

import math
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import click

from ivtk.cli.run import Run
from ivtk.errors import IvtkError, located

F = TypeVar("F", bound=Callable[..., Any])


class Number(click.FloatRange):
    """A finite float, optionally within bounds."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()


COUNT = click.IntRange(min=1)
NUMBER = Number()
POSITIVE = Number(min=0, min_open=True)
NON_NEGATIVE = Number(min=0)
FRACTION = Number(0, 1)
PROBABILITY = Number(0, 1, min_open=True, max_open=True)


def flag(name: str, help: str, default: bool | None = False, dest: str = "") -> Callable[[F], F]:
    """A switch, spelled --name, --no-name or Kaldi's --name=true|false."""
    names = [name, dest] if dest else [name]
    return click.option(*names, type=bool, default=default, metavar="[=BOOL]", help=help)


def arguments(*names: str) -> Callable[[F], F]:
    """Required positional arguments, in the order given."""

    def decorate(function: F) -> F:
        for name in reversed(names):
            function = click.argument(name)(function)
        return function

    return decorate


seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="Seed of the random choices."
)
frame_shift_option = click.option(
    "--frame-shift", type=POSITIVE, default=10.0, help="Milliseconds from frame to frame."
)
key_format_option = click.option(
    "--key-format",
    type=click.Choice(["auto", "kaldi", "voxceleb", "nist"]),
    default="auto",
    help="Lines are `model test label`, `1|0 model test` or `model,path,side,label`.",
)


def joining_options(function: F) -> F:
    """How the files of a session become one recording."""
    for option in (
        flag("--allow-upsample", "Accept files below that rate."),
        click.option("--sample-frequency", type=COUNT, help="Join a session's files at this rate."),
        click.option("--channel", type=click.IntRange(min=0), help="The channel to use, from 0."),
    ):
        function = option(function)
    return function


class Shard(NamedTuple):
    job: int  # from 1
    jobs: int


def _parse_shard(_: click.Context, __: click.Parameter, text: str | None) -> Shard | None:
    if text is None:
        return None
    job, _slash, jobs = text.partition("/")
    if not (job.isdecimal() and jobs.isdecimal() and 1 <= int(job) <= int(jobs)):
        raise click.BadParameter(f"'{text}' is not J/N with J from 1 to N")
    return Shard(int(job), int(jobs))


def shard_option(help: str) -> Callable[[F], F]:
    return click.option("--shard", metavar="J/N", callback=_parse_shard, help=help)


class Command(click.Command):
    example = ""

    def options_by_name(self) -> dict[str, click.Option]:
        options = (param for param in self.params if isinstance(param, click.Option))
        return {name.lstrip("-"): option for option in options for name in option.opts}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = self.options_by_name()
        switches = {name for name, option in options.items() if option.type is click.BOOL}
        spelled: list[str] = []
        rest = args[::-1]
        while rest and rest[-1] != "--":
            word = rest.pop()
            if word.startswith("--"):
                name, equals, value = word[2:].partition("=")
                name = name.replace("_", "-")
                if not equals and name in switches:
                    equals = "="
                    value = rest.pop() if rest and rest[-1] in ("true", "false") else "true"
                elif not equals and name.removeprefix("no-") in switches:
                    name, equals, value = name.removeprefix("no-"), "=", "false"
                elif not equals and name in options and rest:
                    equals, value = "=", rest.pop()
                word = f"--{name}{equals}{value}"
            elif not ctx.allow_interspersed_args:
                rest.append(word)
                break
            spelled.append(word)
        return super().parse_args(ctx, spelled + rest[::-1])

    def defaults_from(self, settings: dict[str, Any], source: str) -> dict[str, Any]:
        """Settings as parameter values, each checked against its option."""
        options = self.options_by_name()
        defaults = {}
        for name, value in settings.items():
            if name not in options or name == "config":
                known = ", ".join(sorted(set(options) - {"config"})) or "none"
                raise located(f"{self.name} has no option '{name}'; it has: {known}", source)
            option = options[name]
            values = value if option.multiple and isinstance(value, list) else [value]
            try:
                if not all(isinstance(item, str) and item for item in values):
                    raise click.BadParameter("expected one value")
                converted = [option.type.convert(item, option, None) for item in values]
            except click.BadParameter as error:
                raise located(f"{name}: {error.message}", source) from None
            defaults[str(option.name)] = converted if option.multiple else converted[0]
        return defaults

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\nExample:\n  ivtk {self.name} {self.example}\n")

    def invoke(self, ctx: click.Context) -> Any:
        assert self.callback is not None
        options = {name: ctx.params.get(str(o.name)) for name, o in self.options_by_name().items()}
        run = Run(str(self.name), {name: v for name, v in options.items() if v not in (None, ())})
        try:
            with run:
                self.callback(run, **ctx.params)
        except BrokenPipeError:
            # The reader has left, as `head` does: end as a C program would.
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.kill(os.getpid(), signal.SIGPIPE)
            sys.exit(128 + signal.SIGPIPE)
        run.log_counts()


def _read_configs(ctx: click.Context, _: click.Parameter, names: tuple[str, ...]) -> None:
    if names and not ctx.resilient_parsing:
        from ivtk.io.settings import read_settings

        assert isinstance(ctx.command, Command)
        defaults: dict[str, Any] = {}
        for name in names:
            defaults |= ctx.command.defaults_from(read_settings(name), name)
        ctx.default_map = defaults


def command(example: str, **context: Any) -> Callable[[Callable[..., None]], Command]:
    """Make a command of a function that takes a Run and then its parameters."""

    def decorate(function: Callable[..., None]) -> Command:
        made = click.command(
            function.__name__.replace("_", "-"),
            cls=Command,
            no_args_is_help=bool(example),
            context_settings={"show_default": True, "help_option_names": ["-h", "--help"]}
            | context,
        )(function)
        made.example = example
        made.params.append(
            click.Option(
                ["--config"],
                metavar="FILE",
                multiple=True,
                is_eager=True,
                expose_value=False,
                callback=_read_configs,
                help="Options as YAML or --name=value lines. The command line wins.",
            )
        )
        return made

    return decorate


def require(condition: object, message: str) -> None:
    """Refuse a combination of options or inputs."""
    if not condition:
        raise IvtkError(message)
