"""Writing the demo's synthetic corpus and noise."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from ivtk import parallel
from ivtk.arrays import Array, rng_for
from ivtk.cli.command import arguments, command
from ivtk.cli.run import Run
from ivtk.corpus import voices
from ivtk.errors import IvtkError
from ivtk.io.audio import Audio, encode_wav
from ivtk.io.lists import format_map
from ivtk.io.outputs import Outputs
from ivtk.io.settings import read_settings
from ivtk.resources import shipped


@command("--definition voices.yaml synthetic")
@click.option("--definition", metavar="FILE", help="Seed and sizes.  [default: the demo's]")
@arguments("folder")
def make_demo_corpus(run: Run, definition: str | None, folder: str) -> None:
    """Generate FOLDER/corpus and FOLDER/noise from a seed.

    The voices are synthetic, and support no claim about accuracy.
    """
    name = definition or str(shipped("data") / "demo.yaml")
    settings = read_settings(name)
    try:
        seed, rate = int(settings["seed"]), int(settings["rate"])
        noise_seconds = float(settings["noise-seconds"])
        parts = {
            part: (int(size["speakers"]), int(size["sessions"]), float(size["seconds"]))
            for part, size in settings["parts"].items()
        }
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise IvtkError(f"{name}: {error} is missing or wrong; follow data/demo.yaml") from None
    makers: dict[str, Callable[..., Array]] = {}
    genders = {}
    for part, (speakers, sessions, seconds) in parts.items():
        for gender, number in ((g, n) for g in "mf" for n in range(1, speakers + 1)):
            speaker = f"{part}{gender}{number:02d}"
            genders[speaker] = gender
            voice = voices.Voice.draw(rng_for(seed, speaker), gender == "f")
            for session in range(1, sessions + 1):
                path = f"corpus/{part}/{speaker}/s{session}/speech.wav"
                makers[path] = partial(voices.speak, voice, seconds)
    for part in ("train", "test"):
        makers[f"noise/{part}/hvac.wav"] = partial(voices.ventilation, noise_seconds)
        makers[f"noise/{part}/crowd.wav"] = partial(voices.crowd, noise_seconds)

    def write(path: str) -> None:
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        with Outputs() as outputs:
            samples = makers[path](rate, rng_for(seed, path))
            outputs.open(str(Path(folder, path))).write(encode_wav(Audio(samples, rate)))

    run.written = len(list(run.progress(parallel.ordered_map(write, makers), len(makers))))
    run.open(str(Path(folder, "corpus/spk2gender"))).write_text(format_map(genders))
    run.open(str(Path(folder, "README"))).write_text("These voices and noises are synthetic.\n")
