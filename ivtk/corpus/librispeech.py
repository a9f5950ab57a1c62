"""Downloading LibriSpeech's dev and test parts, laid out for the recipes."""

import gzip
import http.client
import re
import tarfile
import urllib.error
import urllib.request
import zlib
from collections.abc import Iterator
from pathlib import Path

from ivtk.errors import IvtkError
from ivtk.io.outputs import Outputs

OPENSLR = "https://www.openslr.org/resources/12"
PARTS = {"dev-clean": "dev", "test-clean": "eval", "dev-other": "train", "test-other": "train"}
_RECORDING = re.compile(r"LibriSpeech/[a-z-]+/([0-9]+/[0-9]+/[0-9-]+\.flac)")
_NOTICES = ("LibriSpeech/SPEAKERS.TXT", "LibriSpeech/LICENSE.TXT")
_LARGEST_FILE = 64 << 20
_RANGE_NOT_SATISFIABLE = 416


def download(url: str, path: Path) -> Iterator[int]:
    """Append what `path` still lacks, yielding for each megabyte."""
    have = path.stat().st_size if path.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            with path.open("ab" if reply.status == http.client.PARTIAL_CONTENT else "wb") as file:
                while piece := reply.read(1 << 20):
                    yield file.write(piece)
            if reply.length:
                raise http.client.IncompleteRead(b"", reply.length)
    except (OSError, ValueError, http.client.HTTPException) as error:
        if getattr(error, "code", None) != _RANGE_NOT_SATISFIABLE:  # that means it is whole
            raise IvtkError(f"cannot download {url}: {error}; rerun to resume") from None


def unpack(archive: Path, corpus: Path, part: str) -> int:
    """Write only regular files with LibriSpeech's own names, so that none can land elsewhere."""
    recordings = 0
    try:
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as members:
            for member in members:
                recording = _RECORDING.fullmatch(member.name)
                wanted = recording or member.name in _NOTICES
                if wanted and member.isfile() and member.size <= _LARGEST_FILE:
                    path = corpus / (
                        f"{part}/{recording[1]}" if recording else Path(member.name).name
                    )
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with Outputs() as outputs:
                        outputs.open(str(path)).write(members.extractfile(member).read())  # type: ignore[union-attr]
                    recordings += bool(recording)
            while stream.read(1 << 20):  # gzip's checksum is at the very end
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise IvtkError(f"{archive} was damaged ({error}) and is removed; rerun") from None
    return recordings
