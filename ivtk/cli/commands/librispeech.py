"""Getting real speech to try the recipes on."""

from pathlib import Path

import click

from ivtk.cli.command import arguments, command, require
from ivtk.cli.run import Run
from ivtk.corpus import librispeech


@command("librispeech")
@click.option("--url", default=librispeech.OPENSLR, help="Where the .tar.gz files are.")
@arguments("folder")
def download_librispeech(run: Run, url: str, folder: str) -> None:
    """Download LibriSpeech's dev and test parts (1.3 GB, CC BY 4.0) into FOLDER/corpus.

    The clean parts become dev and eval, and the others train. A rerun resumes.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, part in librispeech.PARTS.items():
        archive, done = Path(folder, f"{name}.tar.gz"), Path(folder, f".{name}.unpacked")
        if done.exists():
            continue
        run.log(f"downloading {name}, counted in megabytes")
        for _ in run.progress(librispeech.download(f"{url.rstrip('/')}/{archive.name}", archive)):
            pass
        recordings = librispeech.unpack(archive, Path(folder, "corpus"), part)
        require(recordings, f"{archive} holds no LibriSpeech recordings; check --url")
        done.touch()
        archive.unlink()
        run.read += 1
        run.written += recordings
