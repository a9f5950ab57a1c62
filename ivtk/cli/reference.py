"""The command reference, from the registry: python -m ivtk.cli.reference > docs/commands.md"""

import copy

import click

from ivtk.cli import registry

_INTRODUCTION = """\
# Commands

`make docs` generates this page from the commands' own help.

Every command runs as `ivtk NAME`, and pipeline commands also as plain `NAME`. Inputs come before
outputs. Tables are named by Kaldi's specifiers; a plain file may also be `-` or a pipe.
[File formats](formats.md) has the details. A switch is written `--name`, `--no-name` or
`--name=true|false`. Every command also takes `--config FILE`, which holds its options as YAML or as
Kaldi's `--name=value` lines.

For completion in bash, add `eval "$(_IVTK_COMPLETE=bash_source ivtk)"` to `~/.bashrc`. For zsh or
fish, use `zsh_source` or `fish_source`.
"""


def reference() -> str:
    lines = [_INTRODUCTION]
    for stage, entries in registry.STAGES.items():
        lines += [f"| {stage} | |", "|---|---|"]
        lines += [f"| [{entry.name}](#{entry.name}) | {entry.summary} |" for entry in entries]
        lines.append("")
    for name in registry.COMMANDS:
        command = copy.copy(registry.load(name))
        command.params = [param for param in command.params if param.name != "config"]
        context = click.Context(
            command,
            None,
            f"ivtk {name}",
            terminal_width=100,
            help_option_names=[],
            show_default=True,
        )
        lines += [f"## {name}", "", "```text", command.get_help(context), "```", ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
