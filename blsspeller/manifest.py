"""The list of what blsspeller wrote in an output folder, which is all that it may delete there."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from blsspeller.errors import InputError

FORMAT_VERSION = 1
PRIVATE_FOLDER = ".blsspeller"
MANIFEST = Path(PRIVATE_FOLDER, "result.json")


@dataclass(frozen=True)
class Manifest:
    files: tuple[str, ...]
    """Relative paths. The result is whole only if the last one is there."""

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        return cls.read(folder / MANIFEST)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            version, files = record["format_version"], tuple(record["files"])
            inside = all(
                not file.is_absolute() and ".." not in file.parts for file in map(Path, files)
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError("the list of result files is damaged", path) from error
        if version != FORMAT_VERSION or not files or not inside:
            raise InputError("this version of blsspeller did not write this list of files", path)
        return cls(files)

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1)

    def paths(self, folder: Path) -> list[Path]:
        return [folder / name for name in self.files]
