"""The files in a zip archive, unpacked in memory."""

import io
import zipfile

from clinfer import limits
from clinfer.errors import TooLarge, Unreadable
from clinfer.formats.guards import refusing_damage

KIND = "zip archive"
DIRECTORY_ENTRY = b"PK\x01\x02"
ENTRIES_PER_FILE = 4  # folders, and the hidden twin that macOS adds to each file, have entries too
ENCRYPTED = 0x1


def read_zip(data: bytes) -> list[bytes]:
    """Each file's content, in the archive's order. Hidden files are left out."""
    if data.count(DIRECTORY_ENTRY) > ENTRIES_PER_FILE * limits.FILES:  # before they are parsed
        raise _too_many_files()
    with refusing_damage(KIND), zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if _is_visible_file(member)]
        _check(members)
        return [_read(archive, member) for member in members]


def _is_visible_file(member: zipfile.ZipInfo) -> bool:
    *folders, name = member.filename.replace("\\", "/").split("/")
    return bool(name) and not name.startswith(".") and "__MACOSX" not in folders


def _check(members: list[zipfile.ZipInfo]) -> None:
    if len(members) > limits.FILES:
        raise _too_many_files()
    if sum(member.file_size for member in members) > limits.INFLATED_BYTES:
        raise TooLarge(
            "inflates-too-large",
            f"The archive unpacks to over {limits.INFLATED_BYTES // limits.MIB:,} MiB. "
            "Send one series only.",
        )
    if any(member.flag_bits & ENCRYPTED for member in members):
        raise Unreadable("encrypted-archive", "The archive is encrypted. Zip it with no password.")
    # zipfile puts no bound on what bzip2 or LZMA data expands to.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise Unreadable(
            "unsupported-compression",
            "The archive's compression method is not supported. Zip it with Deflate.",
        )


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)  # a bare read() would inflate past a false size


def _too_many_files() -> TooLarge:
    return TooLarge(
        "too-many-files", f"The archive holds over {limits.FILES:,} files. Send one series only."
    )
