"""The length of an MP3 file that does not state one.

libsndfile guesses it from the first frame's bit rate, and stops there without a word.
"""

from ivtk.errors import IvtkError

_KILOBITS = {
    True: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    False: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
}
_RATES = {3: (44100, 48000, 32000, 0), 2: (22050, 24000, 16000, 0), 0: (11025, 12000, 8000, 0)}
_SIDE_BYTES = {(True, False): 32, (True, True): 17, (False, False): 17, (False, True): 9}


def _frame_bytes(header: bytes) -> int:
    """The size of the Layer III frame with this header; 0 if it is no such header."""
    if len(header) < 4 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2:
        return 0
    version = header[1] >> 3 & 3
    rate = _RATES.get(version, (0,) * 4)[header[2] >> 2 & 3]
    kilobits = _KILOBITS[version == 3][header[2] >> 4]
    if not (rate and kilobits):
        return 0
    return (144000 if version == 3 else 72000) * kilobits // rate + (header[2] >> 1 & 1)


def _after_tag(data: bytes, place: int) -> int:
    if data[place : place + 3] != b"ID3":
        return place
    size = data[place + 6 : place + 10]
    return place + 10 + sum(byte << 7 * index for index, byte in enumerate(reversed(size)))


def with_stated_length(data: bytes) -> bytes:
    """An MP3 file with a Xing frame that counts its frames. Other data comes back as it is."""
    start = place = _after_tag(data, 0)
    first = data[start : start + 48]
    if not _frame_bytes(first) or b"Xing" in first or b"Info" in first:
        return data
    frames = 0
    while size := _frame_bytes(data[place : place + 4]):
        place = _after_tag(data, place + size)
        frames += 1
    rest = data[place : place + 6]
    if place > len(data) or (rest.strip(b"\0") and not rest.startswith((b"TAG", b"APE", b"LYR"))):
        raise IvtkError(f"the MP3 is cut short or damaged at frame {frames}; copy the file again")
    header = bytes([0xFF, first[1] | 1, 0x90 | first[2] & 0x0C, first[3]])
    side = bytes(_SIDE_BYTES[first[1] >> 3 & 3 == 3, first[3] >> 6 == 3])
    xing = header + side + b"Xing\0\0\0\1" + frames.to_bytes(4, "big")
    return xing.ljust(_frame_bytes(header), b"\0") + data[start:place]
