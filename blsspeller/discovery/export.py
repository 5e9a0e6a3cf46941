"""Write selected motifs as TSV or Parquet: the work of `filter`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from blsspeller.discovery import _text
from blsspeller.discovery.run import Run
from blsspeller.discovery.selection import (
    EVERY_MOTIF,
    Selection,
    check_top,
    count_motifs,
    select_motifs,
    top_motifs,
)
from blsspeller.discovery.settings import Settings
from blsspeller.discovery.table import MotifBatch, column_names, number_column, text_column
from blsspeller.errors import SettingsError
from blsspeller.files import StrPath, open_output

_TSV_ROWS_AT_ONCE = 1 << 13


def filter_motifs(
    run: Run | StrPath,
    selection: Selection = EVERY_MOTIF,
    *,
    top: int | None = None,
    count: bool = False,
    output: StrPath | None = None,
) -> int:
    """Write the selected motifs of a run, and return how many they are.

    Args:
        run: A finished run, or its folder.
        selection: Which motifs to take. By default, all that the run kept.
        top: Take only this many, best first, as `top_motifs` ranks them.
        count: Write only their number.
        output: A Parquet file if the name ends in .parquet, or else TSV, compressed as the name
            says. By default, stdout.
    """
    run = run if isinstance(run, Run) else Run.open(Path(run))
    is_parquet = output is not None and Path(output).suffix.lower() == ".parquet"
    if count and is_parquet:
        raise SettingsError("--count gives one number, which cannot be written as Parquet")
    if top is not None:
        check_top(top)
    with open_output(output, "wb", inputs=[run.path, *run.table_parts]) as file:
        if count:
            selected = min(count_motifs(run, selection), top or run.totals.motifs)
            file.write(b"%d\n" % selected)
            return selected
        batches = [top_motifs(run, top, selection)] if top else select_motifs(run, selection)
        return (_write_parquet if is_parquet else _write_tsv)(file, batches, run.settings)


def _header(settings: Settings) -> list[str]:
    kinds = (column_names(kind, settings) for kind in ("families", "background", "confidence"))
    return ["motif", *(name for names in zip(*kinds, strict=True) for name in names)]


def _write_tsv(file: BinaryIO, batches: Iterable[MotifBatch], settings: Settings) -> int:
    file.write("\t".join(_header(settings)).encode() + b"\n")
    rows = 0
    for batch in batches:
        file.writelines(_tsv_blocks(batch))
        rows += len(batch)
    return rows


def _tsv_blocks(batch: MotifBatch) -> Iterator[memoryview]:
    doubled = np.repeat(batch.doubled_backgrounds, batch.group_rows, axis=1)
    for first in range(0, len(batch), _TSV_ROWS_AT_ONCE):
        rows = slice(first, first + _TSV_ROWS_AT_ONCE)
        yield _text.tsv_rows(batch.words[rows], batch.families[:, rows], doubled[:, rows]).data


def _write_parquet(file: BinaryIO, batches: Iterable[MotifBatch], settings: Settings) -> int:
    types = [pa.string(), *[pa.int32(), pa.float64(), pa.float64()] * len(settings.bls)]
    schema = pa.schema(zip(_header(settings), types, strict=True))
    rows = 0
    with pq.ParquetWriter(
        file, schema, compression="zstd", use_dictionary=schema.names[1:]
    ) as writer:
        for batch in batches:
            columns = [text_column(batch.words)]
            kinds = (batch.families.astype(np.int32), batch.backgrounds, batch.confidences)
            for scores in zip(*kinds, strict=True):
                columns += map(number_column, scores)
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
            rows += len(batch)
    return rows
