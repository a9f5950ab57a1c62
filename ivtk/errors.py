"""The one error type that bad input raises, and helpers for its wording."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

NO_RECORDS = "there are no records; check the command that wrote them"


class IvtkError(ValueError):
    """A fault in the input or the settings. The message gives the cause and the remedy."""


@contextmanager
def blame(source: str, key: str | None = None) -> Iterator[None]:
    """Name the file, and the key, in any error raised by code that knows neither."""
    try:
        yield
    except IvtkError as error:
        raise located(error, source, key) from None


def located(problem: object, source: str, key: str | None = None) -> IvtkError:
    place = source if key is None else f"{source}: key {key}"
    return IvtkError(f"{place}: {problem}")


def some_of(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
