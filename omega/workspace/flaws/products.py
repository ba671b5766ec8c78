"""A new file that is empty, or is not of the format that its name promises."""

import zlib

from omega.run import Flaw
from omega.workspace.flaws.syntax import fault_of_data
from omega.workspace.languages import language_of

HEAD_BYTES = 256 * 1024
"""How much of a file is needed. A longer one is judged by its signature alone."""

_ZIP, _GZIP = (b"PK\x03\x04",), (b"\x1f\x8b",)
_SIGNATURES = {
    "zip jar whl docx xlsx pptx odt ods epub": _ZIP,
    "gz tgz": _GZIP,
    "bz2": (b"BZh",),
    "xz": (b"\xfd7zXZ",),
    "zst": (b"\x28\xb5\x2f\xfd",),
    "7z": (b"7z\xbc\xaf",),
    "pdf": (b"%PDF-",),
    # Viewers go by the content, so one kind of picture under another's name still opens.
    "png jpg jpeg gif webp": (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF"),
    "wav": (b"RIFF", b"RF64"),
    "parquet": (b"PAR1",),
    "wasm": (b"\0asm",),
}
_BY_SUFFIX = {name: start for names, start in _SIGNATURES.items() for name in names.split()}
# An empty file of another kind may be a marker, a module, or a list of nothing.
_NEVER_EMPTY = frozenset(
    {"tar", "json", "xml", "svg", "html", "md", "csv", "tsv", "sql", "dump", "bak", "mp3", "mp4"}
)
_TAR_BLOCK = 512


def bad_product(path: str, head: bytes) -> Flaw | None:
    suffix = path.rpartition(".")[2].lower()
    if head.startswith(b"version https://git-lfs"):
        return None
    if _is_empty(suffix, head):
        advice = f"{path} holds nothing. Make it again, and look at what it holds before you reply."
        return Flaw("stub_only", "empty_product", path, advice)
    if fault := _fault(path, suffix, head):
        advice = f"{path} is no valid .{suffix} file ({fault}). Make it again, and open it."
        return Flaw("broken_syntax", "invalid_product", path, advice)
    return None


def _is_empty(suffix: str, head: bytes) -> bool:
    if not head.strip():
        return suffix in _BY_SUFFIX or suffix in _NEVER_EMPTY
    if _BY_SUFFIX.get(suffix) == _GZIP and len(head) < _TAR_BLOCK:
        try:
            held = zlib.decompressobj(wbits=31).decompress(head)
        except zlib.error:
            return False
        return not held.strip(b"\0") and len(held) % _TAR_BLOCK == 0
    if _BY_SUFFIX.get(suffix) == _ZIP:
        return head.startswith(b"PK\x05\x06")
    return suffix == "tar" and not head.strip(b"\0")


def _fault(path: str, suffix: str, head: bytes) -> str | None:
    if suffix in _BY_SUFFIX:
        is_signed = head.lstrip().startswith(_BY_SUFFIX[suffix])
        return None if is_signed else "it does not start as one"
    if suffix == "tar":
        is_archive = b"\0" in head[:_TAR_BLOCK] or head.startswith(_GZIP)
        return None if is_archive else "it is plain text"
    is_whole_text = len(head) < HEAD_BYTES and head.strip() and b"\0" not in head
    return fault_of_data(path, head) if is_whole_text and not language_of(path).is_code else None
