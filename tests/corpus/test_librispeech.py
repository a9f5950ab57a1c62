"""The download, against a server of our own on loopback."""

import io
import os
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from ivtk.corpus.librispeech import PARTS

AUDIO = os.urandom(50_000)


def archive(part, speaker):
    data = io.BytesIO()
    names = [
        f"LibriSpeech/{part}/{speaker}/7/{speaker}-7-0000.flac",
        "LibriSpeech/SPEAKERS.TXT",
        "../escaped",
    ]
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        link = tarfile.TarInfo(f"LibriSpeech/{part}/9/9/9-9-9.flac")
        link.type, link.linkname = tarfile.SYMTYPE, "../../../../escaped"
        tar.addfile(link)
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(AUDIO)
            tar.addfile(member, io.BytesIO(AUDIO))
    return data.getvalue()


@pytest.fixture
def server(sh):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            served.starts.append(start)
            body = served.files[self.path][start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: served.cuts.pop() if served.cuts else None])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files = {f"/{part}.tar.gz": archive(part, n) for n, part in enumerate(PARTS)}
        served.starts, served.cuts = [], []
        served.line = f"no_proxy=127.0.0.1 ivtk download-librispeech --url http://127.0.0.1:{served.server_port} in/here"
        threading.Thread(target=served.serve_forever, args=(0.05,)).start()
        yield served
        served.shutdown()


def test_it_resumes_and_unpacks_only_what_belongs(sh, server):
    server.cuts.append(20_000)
    sh.fails(server.line, "rerun to resume")
    sh(f"{server.line} && {server.line}")
    assert server.starts == [0, 20_000, 0, 0, 0]
    written = sorted(str(p) for p in Path().rglob("[!.]*") if not p.is_dir())
    names = ["SPEAKERS.TXT", "dev/0/7/0", "eval/1/7/1", "train/2/7/2", "train/3/7/3"]
    assert [name.removesuffix("-7-0000.flac") for name in written] == [
        f"in/here/corpus/{n}" for n in names
    ]
    assert Path(written[1]).read_bytes() == AUDIO


def test_a_damaged_archive_is_fetched_again(sh, server):
    good = server.files["/dev-clean.tar.gz"]
    server.files["/dev-clean.tar.gz"] = good[:9000] + bytes(8) + good[9008:]
    sh.fails(server.line, "damaged")
    server.files["/dev-clean.tar.gz"] = good
    sh(server.line)
    assert Path("in/here/corpus/dev/0/7/0-7-0000.flac").read_bytes() == AUDIO
