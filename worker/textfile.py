"""Files as text that converts back to exactly the bytes it came from."""

import binascii
import codecs
import os
import stat

from ramet.ipc.lean import NamedTuple, suppress
from ramet.worker.files import read_regular

MAX_BYTES = 32 << 20
DRAFT = ".ramet-draft-"  # git ignores the files whose names begin so
_BYTE_ORDER_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))


class ToolError(Exception):
    """A call that cannot be carried out. The text goes to the model, so it says what to do instead."""


class TextFile(NamedTuple):
    """A file's text, with the encoding and the byte order mark that it is stored with."""

    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    def to_bytes(self) -> bytes:
        return self.bom + self.text.encode(self.encoding, "surrogateescape")

    def with_text(self, text: str) -> bytes:
        """Return the bytes of this file with other text. Raise `ToolError` if its encoding cannot hold that."""
        try:
            return self._replace(text=text).to_bytes()
        except UnicodeEncodeError as error:
            raise ToolError(
                f"its encoding, {self.encoding}, has no {error.object[error.start]!r}. Write that character as an "
                "escape, or rewrite the file with write_file, which makes it UTF-8."
            ) from None


def load(path: str) -> TextFile:
    """Read a text file. Raise `ToolError` for anything that could not be written back unchanged."""
    return decode(path, read(path))


def read(path: str) -> bytes:
    """Return the bytes of a regular file that is not too large for the tools."""
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f"{path} is a directory. Name a file in it, which read_file lists.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError(f"{path} is not a regular file. Use the shell.")
    if status.st_size > MAX_BYTES:
        raise ToolError(f"{path} has {status.st_size} bytes, and the limit is {MAX_BYTES}. Use the shell.")
    return read_regular(path, MAX_BYTES)


def decode(path: str, data: bytes) -> TextFile:
    """Return the text in the bytes of the file at `path`."""
    with suppress(UnicodeError):
        decoded = _decode(data)
        if "\0" not in decoded.text and decoded.to_bytes() == data:
            return decoded
    raise ToolError(f"{path} is a binary file. Use the shell.")


def _decode(data: bytes) -> TextFile:
    for bom, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(bom):
            return TextFile(data[len(bom) :].decode(encoding, "surrogateescape"), encoding, bom)
    text = data.decode("utf-8", "surrogateescape")
    # High bytes of which none forms a UTF-8 character are a legacy encoding, not damage.
    if not text.isascii() and data.decode("utf-8", "ignore").isascii():
        return TextFile(data.decode("cp1252", "surrogateescape"), "cp1252")
    return TextFile(text)


def fingerprint(data: bytes) -> str:
    # It only has to tell two known versions apart, and `hashlib` would load OpenSSL into every worker.
    return f"{len(data)}:{binascii.crc32(data):08x}"


def store(path: str, data: bytes) -> None:
    """Replace the content in one step. The mode stays, and a symlink stays a symlink."""
    target = os.path.realpath(path)
    mode = None
    if os.path.exists(target):
        if not os.path.isfile(target):
            raise ToolError(f"{path} is not a regular file. Give the path of a file.")
        # A rename would get round the file's own permissions.
        os.close(os.open(target, os.O_WRONLY))
        mode = stat.S_IMODE(os.stat(target).st_mode)
    folder = os.path.dirname(target)
    os.makedirs(folder, exist_ok=True)
    draft = os.path.join(folder, f"{DRAFT}{os.urandom(6).hex()}")
    try:
        with open(draft, "xb") as file:
            file.write(data)
        if mode is not None:
            os.chmod(draft, mode)
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            os.unlink(draft)
