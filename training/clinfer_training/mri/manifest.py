"""The optional manifest: each file's person, and perhaps its slice number, age and sex."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from clinfer.errors import SetupError
from clinfer.tasks.batch import cell_value, key_of
from clinfer_training.tables import read_manifest_rows

PEOPLE_TABLE = "subjects.csv"  # beside the manifest, it may hold the ages and sexes
FILE_KEYS = ("file", "filename", "path", "image")
PERSON_KEYS = ("subject", "subjectid", "person", "patient", "patientid")
OLD_FROM = 60
OLD, YOUNG = "60 and over", "under 60"
AGE_GROUPS = {"60plus": OLD, "under60": YOUNG}
SEXES = {"f": "female", "female": "female", "m": "male", "male": "male"}


@dataclass(frozen=True)
class Entry:
    person: str
    height: int | None = None  # the `slice` column, less one
    age: str = ""
    sex: str = ""


@dataclass(frozen=True)
class Manifest:
    path: Path
    entries: dict[tuple[str, ...], Entry]

    def entry_of(self, file: Path) -> Entry:
        """The row whose path ends the file's, so that train/ and test/ may be left out."""
        parts = tuple(part.lower() for part in file.parts)
        for start in range(len(parts)):
            if entry := self.entries.get(parts[start:]):
                return entry
        raise SetupError(f"{self.path} has no row for {file}. List every file, with its subject.")


def read_manifest(path: Path) -> Manifest:
    people_path = path.with_name(PEOPLE_TABLE)
    people = {
        _first(r, PERSON_KEYS): r for r in (_rows(people_path) if people_path.is_file() else ())
    }
    entries: dict[tuple[str, ...], Entry] = {}
    for number, row in enumerate(_rows(path), start=1):
        file, person = _first(row, FILE_KEYS), _first(row, PERSON_KEYS)
        if not file or not person:
            raise SetupError(f"{path}: row {number} needs a `file` and a `subject`.")
        facts = people.get(person, {}) | {key: cell for key, cell in row.items() if cell}
        years, slice_number = (cell_value(facts.get(key, "")) for key in ("age", "slice"))
        age = AGE_GROUPS.get(key_of(facts.get("agegroup", "")), "")
        if isinstance(years, float):
            age = OLD if years >= OLD_FROM else YOUNG
        height = round(slice_number) - 1 if isinstance(slice_number, float) else None
        entry = Entry(person, height, age, SEXES.get(facts.get("sex", "").lower(), ""))
        parts = tuple(part.replace("\\", "/") for part in PureWindowsPath(file.lower()).parts)
        if entries.setdefault(parts, entry).person != person:
            raise SetupError(f"{path}: row {number} gives a file a second subject.")
    return Manifest(path, entries)


def _rows(path: Path) -> list[dict[str, str]]:
    return read_manifest_rows(path, (*FILE_KEYS, *PERSON_KEYS))


def _first(row: dict[str, str], keys: Sequence[str]) -> str:
    return next((row[key] for key in keys if key in row), "")
