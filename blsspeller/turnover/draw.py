"""From a result folder to the file of one family's picture."""

from pathlib import Path

from blsspeller.errors import SettingsError
from blsspeller.files import check_output, open_output
from blsspeller.turnover.results import read_result

_FORMATS = ("svg", "pdf", "png")


def draw(
    folder: Path | str,
    output: Path | str,
    *,
    family: str | None = None,
    columns: tuple[int, int] | None = None,
) -> None:
    """Draw a family from the results of `align` or `simulate`, as SVG, PDF or PNG.

    `family` may be left out if there is only one. `columns` is a 0-based, half-open part of it.
    """
    kind = Path(output).suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise SettingsError(f"the name {output} must end in .svg, .pdf or .png")
    check_output(output, [folder])
    result = read_result(Path(folder), family)

    from blsspeller.turnover.figure import family_figure  # Matplotlib is slow to import

    figure = family_figure(result, columns=columns)
    with open_output(output, "wb") as file:
        figure.savefig(file, format=kind, dpi=130)
