"""The function behind each command, and the types that they take and give, in one place."""

from blsspeller.discovery.discover import discover, estimate_discovery
from blsspeller.discovery.export import filter_motifs
from blsspeller.discovery.fdr import estimate_fdr
from blsspeller.discovery.run import Run
from blsspeller.discovery.selection import Selection, count_motifs, select_motifs, top_motifs
from blsspeller.discovery.settings import Settings
from blsspeller.errors import BlsspellerError, InputError, SettingsError
from blsspeller.formats.families import read_families
from blsspeller.formats.motifs import read_motifs
from blsspeller.formats.newick import read_tree
from blsspeller.motifs.cluster import cluster
from blsspeller.motifs.compare import compare
from blsspeller.motifs.enrich import enrich
from blsspeller.motifs.locate import locate
from blsspeller.motifs.regions import locate_regions
from blsspeller.parallel import Resources, parse_size
from blsspeller.promoters.prepare import prepare
from blsspeller.promoters.settings import PromoterSettings
from blsspeller.report.page import report
from blsspeller.turnover.align import align
from blsspeller.turnover.draw import draw
from blsspeller.turnover.simulate import simulate
from blsspeller.turnover.train import train

__all__ = [
    "BlsspellerError",
    "InputError",
    "PromoterSettings",
    "Resources",
    "Run",
    "Selection",
    "Settings",
    "SettingsError",
    "align",
    "cluster",
    "compare",
    "count_motifs",
    "discover",
    "draw",
    "enrich",
    "estimate_discovery",
    "estimate_fdr",
    "filter_motifs",
    "locate",
    "locate_regions",
    "parse_size",
    "prepare",
    "read_families",
    "read_motifs",
    "read_tree",
    "report",
    "select_motifs",
    "simulate",
    "top_motifs",
    "train",
]
