"""What the shell recipes ask of Python, and the way to get at the recipes."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import click

from ivtk.cli import registry
from ivtk.cli.command import Command, arguments, command, flag, require
from ivtk.cli.run import Run
from ivtk.errors import IvtkError, blame, located
from ivtk.io.outputs import write_text_file
from ivtk.io.settings import read_settings
from ivtk.resources import shipped

_OWN_SECTION = "recipe"
_FORMS = {
    "true or false": "true|false",
    "a number": r"[0-9]+(\.[0-9]+)?",
    "a whole number": r"0|[1-9][0-9]*",
    "plain words": r"[\w .:+-]*",
}
_SYNTHETIC_VOICES = "The voices are synthetic: these figures say nothing about accuracy."
_SYNTHETIC_NOISE = "The added noise is synthetic."


@command("my-recipes")
@arguments("folder")
def copy_recipes(run: Run, folder: str) -> None:
    """Copy the recipes, with their shared steps, into a new folder for editing."""
    require(not os.path.exists(folder), f"{folder} exists already; name a new folder")
    Path(folder).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=Path(folder).parent) as partial:
        copy = Path(partial, "recipes")
        try:
            shutil.copytree(shipped("recipes"), copy, copy_function=shutil.copyfile)
        except shutil.Error:
            raise IvtkError(f"cannot write {folder}; check that its disk has room") from None
        for script in copy.glob("*/run.sh"):
            script.chmod(0o755)
        copy.rename(folder)
    run.read = run.written = len(list(Path(folder).glob("*/run.sh")))


@command("sre --help", allow_interspersed_args=False)
@click.argument("recipe", type=click.Choice(["sre", "multicondition", "robust"]))
@click.argument("words", nargs=-1, metavar="ARGUMENTS...")
def run_recipe(run: Run, recipe: str, words: list[str]) -> None:
    """Run an installed recipe, with the arguments that its run.sh takes."""
    os.execvpe("bash", _recipe_command(recipe, *words), _environment())


@command("exp/demo")
@click.option("--corpus", metavar="DIR", help="Real speech, in place of the synthetic voices.")
@click.option("--noise", metavar="DIR", help="Real noise, in train/ and test/.")
@flag("--robust", "Run the robust recipe as well. It needs --corpus.")
@arguments("folder")
def demo(run: Run, corpus: str | None, noise: str | None, robust: bool, folder: str) -> None:
    """Run both papers' recipes on generated voices, and write their reports.

    The voices are synthetic. They show that the system runs, and say nothing of its accuracy.
    """
    require(corpus or not robust, "--robust needs real speech; give --corpus")
    made = os.path.join(folder, "synthetic")
    if not (corpus and noise) and not os.path.exists(os.path.join(made, "README")):
        _call(["ivtk", "make-demo-corpus", made])
    speech = ["--corpus", corpus or os.path.join(made, "corpus")]
    noisy = ["--noise", noise or os.path.join(made, "noise")]
    if not corpus:
        speech += ["--size", "demo", "--note", _SYNTHETIC_VOICES]
    elif not noise:
        noisy += ["--note", _SYNTHETIC_NOISE]
    recipes = {"sre": speech, "multicondition": speech + noisy}
    if robust:
        recipes["robust"] = speech + noisy
    for recipe, options in recipes.items():
        _call(_recipe_command(recipe, *options, os.path.join(folder, recipe)))
        run.written += 1
    if not (corpus and noise):
        run.log(_SYNTHETIC_NOISE if corpus else _SYNTHETIC_VOICES)
    run.log("open " + " and ".join(os.path.join(folder, name, "report.html") for name in recipes))


def _recipe_command(recipe: str, *words: str) -> list[str]:
    return ["bash", str(shipped("recipes") / recipe / "run.sh"), *words]


def _environment() -> dict[str, str]:
    """This installation's programs come first, whether or not its environment is activated."""
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", os.defpath)
    return os.environ | {"PATH": path}


def _call(words: list[str]) -> None:
    if subprocess.call(words, env=_environment()) != 0:
        raise IvtkError("the demo stopped; see the message above")


@command("settings.yaml new-settings")
@click.option("--override", metavar="FILE", multiple=True, help="Changes to those settings.")
@click.argument("files", nargs=-1, required=True)
@click.argument("folder")
def split_settings(run: Run, override: list[str], files: list[str], folder: str) -> None:
    """Merge a recipe's YAML files, check them, and write one --config file for each section.

    A section is named COMMAND or COMMAND.ROLE, or `recipe` for the recipe's own settings. Later
    files win. An override may only use sections and own settings that the recipe has.
    """
    merged: dict[str, dict[str, Any]] = {_OWN_SECTION: {}}
    for name in (*files, *override):
        for section, options in read_settings(name).items():
            options = options or {}
            if section not in merged:
                if name in override:
                    raise located(f"there is no section '{section}'; use {', '.join(merged)}", name)
                if section.partition(".")[0] not in registry.COMMANDS:
                    raise located(f"'{section}' names no command; see ivtk --help", name)
            with blame(name):
                require(isinstance(options, dict), f"{section} needs indented `name: value` lines")
            if section != _OWN_SECTION:
                target = registry.load(section.partition(".")[0])
                assert isinstance(target, Command)
                target.defaults_from(options, name)
            elif name in override:
                with blame(name):
                    _check_own_settings(options, merged[section])
            merged[section] = merged.get(section, {}) | options
            run.read += 1
    texts = {
        f"{s}.yaml": json.dumps(o, sort_keys=True, ensure_ascii=False) for s, o in merged.items()
    }
    texts |= {f"{_OWN_SECTION}.{name}": str(value) for name, value in merged[_OWN_SECTION].items()}
    texts["all.yaml"] = "\n".join(
        f"{section}: {json.dumps(options, ensure_ascii=False)}".replace('"', "")
        for section, options in merged.items()
    )
    os.makedirs(folder, exist_ok=True)
    for name, text in texts.items():
        write_text_file(os.path.join(folder, name), text + "\n")
    run.written = len(merged)


def _check_own_settings(given: dict[str, Any], defaults: dict[str, Any]) -> None:
    """The shell uses these bare, so each must have the form of its default."""
    for name, value in given.items():
        require(name in defaults, f"the recipe has no setting '{name}'; see its conf folder")
        wanted = next(kind for kind, form in _FORMS.items() if re.fullmatch(form, defaults[name]))
        wanted = "a whole number" if name.endswith("passes") else wanted
        require(re.fullmatch(_FORMS[wanted], str(value)), f"{name} must be {wanted}, not '{value}'")


@command("corpus data")
@click.argument("paths", nargs=-1, required=True)
def fingerprint_inputs(run: Run, paths: list[str]) -> None:
    """Print a digest that changes when a file under the paths, or named by a wav.scp, does."""
    from ivtk.corpus.directories import entry_files
    from ivtk.io.lists import read_entries

    files = set()
    for path in paths:
        require(os.path.exists(path), f"{path} does not exist; check the path")
        files |= {path} if os.path.isfile(path) else set()
        for root, folders, names in os.walk(path, followlinks=True):
            # A recipe's work folder may lie inside its corpus.
            folders[:] = [f for f in folders if not os.path.isdir(Path(root, f, ".stages"))]
            files |= {os.path.join(root, name) for name in names if not name.startswith(".")}
    for script in [name for name in files if os.path.basename(name) == "wav.scp"]:
        files |= {name for _, entry in read_entries(script) for name in entry_files(entry)}
    state = hashlib.sha256()
    for name in sorted(os.path.abspath(name) for name in files if os.path.exists(name)):
        status = os.stat(name)
        state.update(os.fsencode(f"{name} {status.st_size} {status.st_mtime_ns}\n"))
    run.open("-").write_text(state.hexdigest()[:16] + "\n")
    run.read, run.written = len(files), 1


@command("9 . 9>.lock")
@click.argument("descriptor", type=click.IntRange(min=3))
@click.argument("folder")
def lock_folder(run: Run, descriptor: int, folder: str) -> None:
    """Lock a file that the calling shell holds open, for as long as it or a child does."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise IvtkError(
            f"another run is working in {folder}; wait for it, or choose another folder"
        ) from None
