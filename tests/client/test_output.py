"""A command's output is on the board, in a private file or printed, within bounds of memory and disk."""

import errno
import stat
import tracemalloc
from io import FileIO
from types import SimpleNamespace

import pytest
from claimboard.client import output
from claimboard.client.output import Output


@pytest.fixture
def stream(tmp_path):
    path, reports, shown = tmp_path / "output" / "one.stdout", [], []
    return SimpleNamespace(output=Output(path, reports.append, shown.append), path=path, reports=reports, shown=shown)


def test_what_the_board_cannot_spell_is_saved_exactly_and_privately(stream):
    stream.output.add(b"one\0\xff")
    stream.output.keep_unless_stored(stream.output.text)
    assert (stream.path.read_bytes(), stream.reports) == (b"one\0\xff", [f"output is saved in {stream.path}"])
    assert [stat.S_IMODE(path.stat().st_mode) for path in (stream.path, stream.path.parent)] == [0o600, 0o700]


def test_it_is_on_disk_until_the_board_has_it(stream):
    stream.output.add(b"Done\n")
    assert stream.path.read_bytes() == b"Done\n"
    stream.output.keep_unless_stored("Done")
    assert (stream.path.exists(), stream.reports) == (False, [])


def test_a_file_that_was_announced_stays(stream):
    stream.output.add(b"Done\n")
    for stored in ("", "Done"):
        stream.output.keep_unless_stored(stored)
    assert (stream.path.exists(), len(stream.reports)) == (True, 1)


def test_a_start_that_was_pushed_out_by_blank_lines_is_saved(stream):
    stream.output.add(b"Start" + b"\n" * 500_000 + b"End")
    stream.output.keep_unless_stored("End")
    assert stream.path.read_bytes().startswith(b"Start")


def test_what_passes_the_limit_of_a_file_is_printed(stream, monkeypatch):
    monkeypatch.setattr(output, "_FILE_BYTES", 4)
    for data in (b"abc", b"def", b"g"):
        stream.output.add(data)
    stream.output.keep_unless_stored("")
    assert (stream.path.read_text(), stream.shown) == ("abcd", ["efg\n"])


def test_a_full_directory_takes_no_more_files_and_loses_none(stream, monkeypatch):
    monkeypatch.setattr(output, "_DIRECTORY_BYTES", 1000)
    stream.path.parent.mkdir()
    (earlier := stream.path.with_name("earlier.stdout")).write_text("Small")
    stream.output.add(b"Done\n")
    stream.output.keep_unless_stored("")
    assert ([*stream.path.parent.iterdir()], stream.shown) == ([earlier], ["Done\n"])


def test_a_full_disk_leaves_no_gap_in_the_file(stream, monkeypatch):
    class SometimesFull(FileIO):
        def write(self, data):
            if data == b"two ":
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    monkeypatch.setattr(output, "FileIO", SometimesFull)
    for data in (b"one ", b"two ", b"three"):
        stream.output.add(data)
    stream.output.keep_unless_stored("")
    assert (stream.path.read_text(), stream.shown) == ("one ", ["two three\n"])


def test_memory_is_bounded_even_with_nowhere_to_save(tmp_path):
    (tmp_path / "file").touch()
    shown = []
    stream = Output(tmp_path / "file" / "one.stdout", print, lambda text: shown.append(text.count("x")))
    tracemalloc.start()
    try:
        for _ in range(300):
            stream.add(b"x" * 2**16)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    stream.keep_unless_stored(stream.text)
    assert (sum(shown), peak < 4 * 2**20) == (300 * 2**16, True)
