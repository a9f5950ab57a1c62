"""Every command, by stage. A command's module is imported only when the command is used."""

import importlib
from typing import NamedTuple

import click


class Entry(NamedTuple):
    name: str
    module: str  # in ivtk.cli.commands; the function is the name with underscores
    summary: str


STAGES: dict[str, list[Entry]] = {
    "Whole systems": [],
    "Data": [
        Entry("copy-table", "tables", "Copy, convert, index or subset a table"),
    ],
    "Audio": [],
    "Features": [],
    "I-vectors": [],
    "Back end": [],
    "Calibration": [],
    "Evaluation": [],
    "Kaldi and NIST": [],
    "Jobs and recipes": [],
}
COMMANDS = {entry.name: entry for entries in STAGES.values() for entry in entries}


def load(name: str) -> click.Command:
    module = importlib.import_module(f"ivtk.cli.commands.{COMMANDS[name].module}")
    command: click.Command = getattr(module, name.replace("-", "_"))
    return command
