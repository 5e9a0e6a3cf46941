"""A picture of one family: its tree, alignment and sites, and their gains and losses."""

from collections import defaultdict

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon

from blsspeller.errors import SettingsError
from blsspeller.family import GAP
from blsspeller.tree_layout import lay_out
from blsspeller.turnover.history import columns_of
from blsspeller.turnover.results import AlignedFamily

_PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5195", "#8c6d31",
    "#b5bd00", "#e7298a",
)  # fmt: skip
_OTHER, _INK = "#666666", "#222222"
_GAP_SHADE, _DIFFERING_SHADE, _AGREEING_SHADE = 1.0, 0.9, 0.76
_ROW_INCHES, _WIDTH_INCHES = 0.34, 14
_MOST_LETTERS = 130
_MOST_LABELS = 60
_MARKERS = {"gain": "^", "loss": "v"}


@rc_context({"text.parse_math": False, "font.size": 9})  # names are text, whatever they hold
def family_figure(result: AlignedFamily, *, columns: tuple[int, int] | None = None) -> Figure:
    """Letters are shown if the `columns` are few enough, and otherwise only shades."""
    width = len(result.family.genes[0].sequence)
    first, stop = columns or (0, max(width, 1))
    if not 0 <= first < min(stop, max(width, 1)):
        raise SettingsError(f"{result.family.name} has the columns 0 to {width}")
    view = range(first, min(stop, width))
    factors = sorted({s.factor for s in result.sites} | {e.factor for e in result.events})
    colours = defaultdict(lambda: _OTHER, zip(factors, _PALETTE, strict=False))

    height = 1.9 + _ROW_INCHES * len(result.tree.leaves)
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(1, 4))
    _draw_alignment(right, result, view)
    groups = _draw_sites(right, result, view, colours)
    _draw_tree(left, result, groups if columns else None, colours)
    left.set_title(result.family.name, loc="left", fontweight="bold", fontsize=11)

    handles: list[Patch | Line2D] = [
        Patch(color=colours[factor], label=factor) for factor in factors[: len(_PALETTE)]
    ]
    if len(factors) > len(_PALETTE):
        handles.append(Patch(color=_OTHER, label="other factors"))
    for shade, label in ((_AGREEING_SHADE, "commonest base"), (_DIFFERING_SHADE, "other base")):
        handles.append(Patch(color=str(shade), label=label))
    for event, marker in _MARKERS.items() if factors else ():
        handles.append(Line2D([], [], color=_INK, marker=marker, linestyle="", label=event))
    figure.legend(handles=handles, loc="outside lower center", ncols=12, frameon=False)
    return figure


def _draw_alignment(axes: Axes, result: AlignedFamily, view: range) -> None:
    genes = {gene.id: gene for gene in result.family.genes}
    shown = [genes[leaf] for leaf in result.tree.leaves]
    rows = [gene.sequence[view.start : view.stop].upper() for gene in shown]
    grid = np.array([[*row] for row in rows], dtype="U1")
    bases = np.array([*"ACGT"])
    commonest = bases[(grid == bases[:, None, None]).sum(axis=1).argmax(axis=0)]
    shades = np.select(
        [grid == GAP, grid == commonest], [_GAP_SHADE, _AGREEING_SHADE], _DIFFERING_SHADE
    )
    for y, row in enumerate(rows if view else ()):
        extent = (view.start, view.stop, y + 0.22, y - 0.22)
        axes.imshow(shades[y : y + 1], "gray", vmin=0, vmax=1, extent=extent, aspect="auto")
        for x, letter in enumerate(row if len(view) <= _MOST_LETTERS else "", view.start):
            axes.text(x + 0.5, y, letter, ha="center", va="center", family="monospace", size=8)
    is_one_each = len({gene.species for gene in shown}) == len(shown)
    labels = [gene.species if is_one_each else f"{gene.species} {gene.id}" for gene in shown]
    axes.set_yticks(range(len(shown)), labels)
    axes.tick_params(axis="y", length=0, labelleft=True)
    axes.set(xlim=(view.start, max(view.stop, 1)), ylim=(len(shown) - 0.4, -1.1))
    axes.set_xlabel("Alignment column")
    axes.spines[["left", "top", "right"]].set_visible(False)


def _draw_sites(
    axes: Axes, result: AlignedFamily, view: range, colours: dict[str, str]
) -> set[int]:
    """Arrows point along the strand, and fade with probability. Returns the groups in view."""
    places = {gene.id: columns_of(gene.sequence) for gene in result.family.genes}
    rows = {leaf: row for row, leaf in enumerate(result.tree.leaves)}
    middles: dict[int, tuple[float, str]] = {}
    for site in result.sites:
        start, end = places[site.gene][site.start], places[site.gene][site.end - 1] + 1
        if end <= view.start or start >= view.stop:
            continue
        tail, tip = (start, end) if site.strand == "+" else (end, start)
        neck, y = tip + (tail - tip) * 0.3, rows[site.gene]
        corners = [(tail, y - 0.36), (neck, y - 0.36), (tip, y), (neck, y + 0.36), (tail, y + 0.36)]
        opacity = site.probability * (0.5 if len(view) <= _MOST_LETTERS else 0.9)
        colour = colours[site.factor]
        axes.add_patch(Polygon(corners, facecolor=(colour, opacity), edgecolor=colour, lw=0.6))
        middles.setdefault(site.group, ((start + end) / 2, colour))
    in_order = (
        sorted(middles.items(), key=lambda item: item[1]) if len(middles) <= _MOST_LABELS else []
    )
    for rank, (group, (x, colour)) in enumerate(in_order):
        axes.text(x, -0.5 - 0.38 * (rank % 2), str(group), ha="center", color=colour, size=8)
    return set(middles)


def _draw_tree(
    axes: Axes, result: AlignedFamily, groups: set[int] | None, colours: dict[str, str]
) -> None:
    """An event's number is that of its group of sites, which stands above the alignment."""
    tree, layout = result.tree, lay_out(result.tree)
    axes.add_collection(LineCollection(layout.branches, colors=_INK, linewidths=1))
    right = 1.03 * (layout.depth or 1)
    for leaf in tree.leaves.values():
        axes.plot((layout.x[leaf], right), [layout.y[leaf]] * 2, ":", color="0.75", lw=0.7)
    for node, name in enumerate(tree.names):
        events = [
            event
            for event in result.events
            if event.branch == name and (groups is None or event.group in groups)
        ]
        for rank, event in enumerate(events, 1):
            x, y = (
                layout.x[node] - tree.lengths[node] * (1 - rank / (len(events) + 1)),
                layout.y[node],
            )
            colour, opacity = colours[event.factor], 0.25 + 0.75 * event.probability
            axes.plot(x, y, _MARKERS[event.event], color=colour, alpha=opacity, ms=7)
            y += -0.2 if rank % 2 else 0.42
            axes.text(x, y, str(event.group), ha="center", color=colour, size=7)
    axes.set(xlim=(-0.02 * right, right), xlabel="Branch length")
    axes.tick_params(axis="y", left=False, labelleft=False)
    axes.spines[["left", "top", "right"]].set_visible(False)
