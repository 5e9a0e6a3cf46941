"""The table of kept motifs: batches of rows in memory, and Parquet files in a run folder.

Each column has the encoding that is cheapest to write among those that every reader knows. Words
are plain text. Counts are bit-packed differences. Backgrounds repeat through a whole permutation
group, so they compress to nearly nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, DTypeLike, NDArray

from blsspeller.discovery import _text
from blsspeller.discovery.run import TABLE_FOLDER, Run
from blsspeller.discovery.settings import Settings, threshold_label
from blsspeller.errors import InputError
from blsspeller.family import MAX_FAMILIES

ROW_GROUP_ROWS = 1 << 17


@dataclass(frozen=True, eq=False)
class MotifBatch:
    """Motifs with their scores. Rows come in groups that share a background.

    Such a group is a run of rows. It need not be a whole permutation group, or only one.
    """

    words: NDArray[np.uint64]
    """Packed as by `iupac.pack`."""
    families: NDArray[np.uint32]
    """F, by threshold and row."""
    group_rows: NDArray[np.int64]
    """The number of rows in each group."""
    doubled_backgrounds: NDArray[np.uint32]
    """By threshold and group. A median may end in .5, hence the doubling."""

    @classmethod
    def join(cls, batches: Sequence["MotifBatch"], thresholds: int) -> "MotifBatch":
        no_scores = np.empty((thresholds, 0), dtype=np.uint32)
        return cls(
            np.concatenate([np.empty(0, np.uint64), *(batch.words for batch in batches)]),
            np.hstack([no_scores, *(batch.families for batch in batches)]),
            np.concatenate([np.empty(0, np.int64), *(batch.group_rows for batch in batches)]),
            np.hstack([no_scores, *(batch.doubled_backgrounds for batch in batches)]),
        )

    def __len__(self) -> int:
        return len(self.words)

    @property
    def motifs(self) -> list[str]:
        """The words as text."""
        motifs: list[str] = text_column(self.words).to_pylist()
        return motifs

    @property
    def backgrounds(self) -> NDArray[np.float64]:
        """By threshold and row."""
        return np.repeat(self.doubled_backgrounds / 2, self.group_rows, axis=1)

    @property
    def confidences(self) -> NDArray[np.float64]:
        """C, by threshold and row."""
        return np.maximum(self.families - self.backgrounds, 0) / np.maximum(self.families, 1)

    def take(self, rows: ArrayLike) -> "MotifBatch":
        """The rows with these numbers, in the given order."""
        index = np.asarray(rows, dtype=np.int64)
        return MotifBatch(
            self.words[index], self.families.take(index, axis=1), *_groups_of(self, index)
        )


class TableWriter:
    """Writes one Parquet file of the table, which may have no rows. Use it in a `with`."""

    def __init__(self, path: Path | str, settings: Settings) -> None:
        families, backgrounds = (
            column_names(kind, settings) for kind in ("families", "background")
        )
        fields = [pa.field("motif", pa.string(), nullable=False)]
        for count, background in zip(families, backgrounds, strict=True):
            fields.append(pa.field(count, pa.int32(), nullable=False))
            fields.append(pa.field(background, pa.float32(), nullable=False))  # exact below 2**23
        self._schema = pa.schema(fields)
        self._pending = self._schema_only()
        self._file = pq.ParquetWriter(
            path,
            self._schema,
            use_dictionary=False,
            column_encoding=dict.fromkeys(families, "DELTA_BINARY_PACKED"),
            compression=dict.fromkeys(self._schema.names, "none")
            | dict.fromkeys(backgrounds, "zstd"),
            write_statistics=families,
            write_page_checksum=True,
            write_batch_size=ROW_GROUP_ROWS,
            store_schema=False,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._file:
            if error_type is None and self._pending.num_rows:
                self._file.write_table(self._pending)

    def write(self, batch: MotifBatch) -> None:
        """Add rows. They are copied, so the batch's arrays may be reused."""
        columns = [text_column(batch.words)]
        backgrounds = (batch.doubled_backgrounds / 2).astype(np.float32)
        for families, background in zip(batch.families, backgrounds, strict=True):
            columns.append(number_column(families.astype(np.int32)))
            columns.append(number_column(np.repeat(background, batch.group_rows)))
        rows = pa.concat_tables([self._pending, pa.Table.from_arrays(columns, schema=self._schema)])
        whole = rows.num_rows - rows.num_rows % ROW_GROUP_ROWS
        if whole:
            self._file.write_table(rows.slice(0, whole), row_group_size=ROW_GROUP_ROWS)
        self._pending = rows.slice(whole) if whole < rows.num_rows else self._schema_only()

    def _schema_only(self) -> pa.Table:
        return pa.Table.from_batches([], self._schema)


class StoredBatch:
    """A row group on disk, read much like a MotifBatch. Columns are decoded only when asked for."""

    def __init__(self, path: Path, file: pq.ParquetFile, index: int, settings: Settings) -> None:
        self._path, self._file, self._index, self._settings = path, file, index, settings
        self._families: dict[int, NDArray[np.uint32]] = {}

    def __len__(self) -> int:
        rows: int = self._file.metadata.row_group(self._index).num_rows
        return rows

    @cached_property
    def words(self) -> NDArray[np.uint64]:
        return self._words_at(np.arange(len(self)))

    @property
    def most_families(self) -> int:
        """The largest F at any threshold, which is known without decoding."""
        group = self._file.metadata.row_group(self._index)
        statistics = (group.column(i).statistics for i in range(1, group.num_columns, 2))
        return max(column.max if column else MAX_FAMILIES for column in statistics)

    def families_at(self, thresholds: Sequence[int]) -> list[NDArray[np.uint32]]:
        """F by row, at each of the thresholds with these numbers."""
        if unread := [t for t in thresholds if t not in self._families]:
            names = column_names("families", self._settings)
            columns = self._numbers([names[t] for t in unread], np.uint32)
            self._families.update(zip(unread, columns, strict=True))
        return [self._families[t] for t in thresholds]

    @property
    def group_rows(self) -> NDArray[np.int64]:
        return self._groups[0]

    @property
    def doubled_backgrounds(self) -> NDArray[np.uint32]:
        return self._groups[1]

    def take(self, rows: NDArray[np.int64]) -> MotifBatch:
        """The rows with these numbers, which rise."""
        words = self.words[rows] if "words" in vars(self) else self._words_at(rows)
        columns = self.families_at(range(len(self._settings.bls)))
        if len(rows) == len(self):
            return MotifBatch(words, np.stack(columns), *self._groups)
        families = np.stack([column[rows] for column in columns])
        return MotifBatch(words, families, *_groups_of(self, rows))

    def _words_at(self, rows: NDArray[np.int64]) -> NDArray[np.uint64]:
        _, starts, letters = self._read(["motif"])[0].buffers()
        return _text.pack(np.frombuffer(starts, np.int32), np.frombuffer(letters, np.uint8), rows)

    @cached_property
    def _groups(self) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
        columns = self._numbers(column_names("background", self._settings), np.float32)
        is_first = np.zeros(len(self), dtype=bool)
        is_first[0] = True
        for column in columns:
            is_first[1:] |= column[1:] != column[:-1]
        firsts = np.flatnonzero(is_first)
        doubled = 2 * np.stack([column[firsts] for column in columns])
        return np.diff(firsts, append=len(self)), doubled.astype(np.uint32)

    def _numbers(self, names: list[str], dtype: DTypeLike) -> list[NDArray[Any]]:
        columns = self._read(names)
        return [np.frombuffer(column.buffers()[1], dtype, len(column)) for column in columns]

    def _read(self, names: list[str]) -> list[pa.Array]:
        with _naming_damage(self._path):
            table = self._file.read_row_group(self._index, names, use_threads=False)
            return [table[name].chunk(0) for name in names]


def stored_batches(run: Run) -> Iterator[StoredBatch]:
    """The whole table, in order. A batch can be read only until the next is asked for."""
    rows = 0
    for path in run.table_parts:
        with _open_part(path) as file:
            rows += file.metadata.num_rows
    if rows != run.totals.motifs:
        raise InputError(
            f"the table has {rows:,} motifs where the run kept {run.totals.motifs:,}; "
            "was the folder only partly copied?",
            run.path / TABLE_FOLDER,
        )
    return _row_groups(run)


def column_names(kind: str, settings: Settings) -> list[str]:
    return [f"{kind}_{threshold_label(percent)}" for percent in settings.bls]


# Columns are made from their buffers because pyarrow.array() takes a slow look for pandas.
def text_column(words: NDArray[np.uint64]) -> pa.Array:
    starts, letters = _text.spell(np.ascontiguousarray(words))
    return pa.StringArray.from_buffers(len(words), pa.py_buffer(starts), pa.py_buffer(letters))


def number_column(values: NDArray[Any]) -> pa.Array:
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def _row_groups(run: Run) -> Iterator[StoredBatch]:
    for path in run.table_parts:
        with _open_part(path) as file:
            batches = (StoredBatch(path, file, i, run.settings) for i in range(file.num_row_groups))
            yield from filter(len, batches)


def _groups_of(
    batch: MotifBatch | StoredBatch, rows: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """The sizes and doubled backgrounds of the groups that these rows form."""
    groups = np.searchsorted(np.cumsum(batch.group_rows), rows, side="right")
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    return np.diff(firsts, append=len(rows)), batch.doubled_backgrounds.take(groups[firsts], axis=1)


def _open_part(path: Path) -> pq.ParquetFile:
    with _naming_damage(path):
        return pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(
            f"the file cannot be read ({' '.join(str(error).split())})", path
        ) from error
