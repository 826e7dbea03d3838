"""What a command prints, held in a private file until the board is known to have all of it."""

import codecs
import errno
import os
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from pathlib import Path

from ..domain import limits

# Past either limit, output is printed instead. Nothing is ever deleted to make room.
_FILE_BYTES, _DIRECTORY_BYTES = 100 * 2**20, 2**30
# Each file counts as at least this large, so that the directory's limit also bounds the number of files.
_LEAST_FILE_BYTES = 100 * 2**10
# More than the longest outcome, even at four bytes a character.
_MEMORY_BYTES = 4 * (limits.BODY + 1)
_CUT = "[…] "


def default_directory() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "claimboard" / "output"


def utf8_decoder() -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder("utf-8")(errors="replace")


def tail_of(text: str, most: int) -> str:
    return text if len(text) <= most else _CUT + text[len(_CUT) - most :]


class Output:
    """One stream. It is written to the file as it comes, so that it outlives even a worker that is killed."""

    def __init__(self, path: Path, report: Callable[[str], None], show: Callable[[str], None]) -> None:
        self._file = _PrivateFile(path)
        self._report, self._show = report, show
        self._size = 0
        self._tail = b""
        # What the file would not take. It is shown once it is clear that the board will not have it either.
        self._unwritten = bytearray()
        self._decoder = utf8_decoder()
        self._showing = self._settled = False

    @property
    def text(self) -> str:
        """The end of it, as text that the board can store."""
        return tail_of(self._tail.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}"), limits.BODY)

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self._tail = (self._tail + data)[-_MEMORY_BYTES:]
        self._unwritten += self._file.write(data)
        if len(self._unwritten) > _MEMORY_BYTES:
            self._show_unwritten()

    def keep_unless_stored(self, stored: str) -> None:
        """`stored` is the output that the board has taken. Once kept, a file stays whatever it takes later."""
        if self._settled:
            return
        if self._size == len(self._tail) and self._tail.strip() == stored.encode().strip():
            self.discard()
            return
        self._settled = True
        self._file.close()
        if self._file.size:
            self._report(f"output is saved in {self._file.path}")
        if self._file.error:
            self._show_unwritten(final=True)

    def discard(self) -> None:
        self._settled = True
        self._file.delete()

    def _show_unwritten(self, final: bool = False) -> None:
        if not self._showing:
            self._showing = True
            self._report(f"output from byte {self._file.size} on is printed, as it cannot be saved: {self._file.error}")
        text = self._decoder.decode(self._unwritten, final)
        self._show(f"{text}\n" if final and not text.endswith("\n") else text)
        self._unwritten.clear()


class _PrivateFile:
    """Made by its first write. After an error it takes no more, so what it holds has no gaps."""

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, 0
        self.error: OSError | None = None
        self._file: FileIO | None = None
        self._room = 0

    def write(self, data: bytes) -> bytes:
        """Gives back what could not be written."""
        while data and not self.error:
            try:
                written = self._write_some(data)
            except OSError as error:
                self.error = error
            else:
                self.size += written
                data = data[written:]
        return data

    def close(self) -> None:
        if not self.size:
            self.delete()
        elif self._file:
            # Some file systems cannot sync, and what was written can be read all the same.
            with suppress(OSError), self._file:
                os.fsync(self._file.fileno())

    def delete(self) -> None:
        if self._file:
            with suppress(OSError), self._file:
                self.path.unlink()
            self._file = None

    def _write_some(self, data: bytes) -> int:
        if not self._file:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._room = min(_FILE_BYTES, _DIRECTORY_BYTES - _bytes_in(self.path.parent))
            self._file = FileIO(self.path, "x", opener=lambda path, flags: os.open(path, flags, 0o600))
        if self.size >= self._room:
            raise OSError(errno.EFBIG, "The limit on saved output is reached", str(self.path.parent))
        return self._file.write(data[: self._room - self.size])


def _bytes_in(directory: Path) -> int:
    total = 0
    for path in directory.iterdir():
        # Other attempts delete their files as they end.
        with suppress(FileNotFoundError):
            total += max(path.stat().st_size, _LEAST_FILE_BYTES)
    return total
