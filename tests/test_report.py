"""The report's figures against plain calculations, and the page in a real browser."""

import html
import json
import random
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from click.testing import CliRunner

from blsspeller.cli import main
from blsspeller.discovery.fdr import estimate_fdr
from blsspeller.discovery.settings import Settings
from blsspeller.family import Family, Gene, Location
from blsspeller.formats.motifs import write_meme
from blsspeller.formats.newick import parse_tree
from blsspeller.iupac import BASES_OF, canonical, reverse_complement
from blsspeller.motif import Motif
from blsspeller.motifs.coordinates import SpeciesMap
from blsspeller.motifs.sites import SiteFinder
from blsspeller.parallel import Resources
from blsspeller.report.curves import score_curves
from blsspeller.report.page import report
from blsspeller.report.targets import TargetFinder
from blsspeller.tree_layout import lay_out
from tests.runs import run_case, stored_table

QUIET = Resources(jobs=1, quiet=True)
SETTINGS = Settings(max_length=8, max_degenerate=0, bls=(15, 60, 95), min_families=5)
MARKUP = "</template></script><img/src='x'onerror='window.ran=1'>\"&amp"
SPECIES = ("A", "B", "C", "D<i>")
TREE = parse_tree("((A:0.2,B:0.2):0.1,(C:0.3,D<i>:0.3):0.1);")
PLANTED = {"TGACTCGA": 60, "CCGTAAGC": 30}
LENGTH, DISTANCE = 100, 20


def simulated_families(planted):
    """Unrelated sequences, but for each word in so many families, DISTANCE before the end."""
    rng = random.Random(0)
    words = [word for word, count in planted.items() for _ in range(count)]
    families = []
    for number in range(200):
        word = words[number] if number < len(words) else ""
        genes = []
        for species in SPECIES:
            before, after = (
                rng.choices("ACGT", k=k) for k in (LENGTH - DISTANCE - len(word), DISTANCE)
            )
            at = Location(f"chr{species}", 1000 * number, 1000 * number + LENGTH, "+")
            sequence = "".join([*before, word, *after])
            genes.append(Gene(f"{species}{number}{MARKUP}", species, sequence, at))
        families.append(Family(f"F{number}{MARKUP}", tuple(genes)))
    return families


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A full report: its folder, and what it shows."""
    folder = tmp_path_factory.mktemp("report")
    run = run_case(folder, simulated_families(PLANTED), TREE, SETTINGS)
    estimate_fdr(run, resources=QUIET)
    rng = np.random.default_rng(0)
    known = [Motif(f"K{n}", f"decoy{n}", rng.dirichlet([0.2] * 4, 9)) for n in range(40)]
    known.append(replace(Motif.from_word("TCGAGTCA"), id="K/40", name=f"Gcn4{MARKUP}"))
    write_meme(folder / "known.meme", known)
    summit = LENGTH - DISTANCE - 4
    rows = [
        f"chrA\t{1000 * n + summit}\t{1000 * n + summit + 1}\t{'other' if n > 59 else MARKUP}\n"
        for n in (*range(60), *range(100, 120))
    ]
    track = folder / "<b>peaks.bed"
    track.write_text("".join(rows))
    page = folder / "report.html"
    return folder, report(run, page, known=folder / "known.meme", tracks=[track], resources=QUIET)


def either_strand(word):
    strands = ("".join(f"[{BASES_OF[x]}]" for x in w) for w in (word, reverse_complement(word)))
    return re.compile(f"(?={'|'.join(strands)})")


def in_browser(page, script, fragment=""):
    """What a script returns on the loaded page, which must have raised no error."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    watch = "<script>errors = []; onerror = (message) => errors.push(message);</script>"
    probe = f"""<script>onload = () => {{
      const all = (selector) => [...document.querySelectorAll(selector)];
      const result = (() => {{ {script} }})();
      document.documentElement.textContent = JSON.stringify([errors, result]);
    }};</script>"""
    copy = page.with_name("probed.html")
    copy.write_text(page.read_text("utf-8").replace("<body>", "<body>" + watch) + probe, "utf-8")
    command = [
        *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1400,900"),
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *(f"--user-data-dir={page.parent / 'profile'}", "--dump-dom", copy.as_uri() + fragment),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300)
    errors, result = json.loads(html.unescape(re.sub(r"<[^>]*>", "", dom.stdout)))
    assert errors == []
    return result


def test_the_evidence_is_that_of_the_planted_motifs(made):
    _, evidence = made
    assert evidence.species == "A"
    for motif, (word, count) in zip(evidence.motifs, PLANTED.items(), strict=True):
        assert either_strand(motif.found.consensus.strip("N")).match(word)
        assert motif.curve.families[-1] == count
        assert motif.targets.distances.median == pytest.approx(DISTANCE, abs=2)
        assert [row.gene.species for row in motif.targets.family.rows] == list(SPECIES)
    assert evidence.motifs[0].matches[0].known.id == "K/40"
    (track,) = evidence.tracks
    assert [row.observed for row in track.by_motif.values()] == [60, 0]
    assert [row.name for row in track.by_name["M1"]] == [MARKUP]


def test_the_page_sorts_searches_opens_and_keeps_names_as_text(made):
    page = made[0] / "report.html"
    assert not re.search(r"""(src|href)=["'](?!#)|url\(|@import""", page.read_text("utf-8"))
    script = """
      const visible = (selector) => all(selector).filter((e) => e.offsetHeight);
      const shown = () => visible("#motif-table > tbody").map((e) => e.id);
      const opened = () => visible(".evidence").map((e) => e.parentNode.id);
      const sort = (name) => (all("th").find((e) => e.innerText === name).click(), shown());
      const find = (text) => {
        all("#search")[0].value = text;
        all("#search")[0].dispatchEvent(new Event("input"));
        return shown();
      };
      const toggle = (id) => (all(`#${id} .toggle`)[0].click(), opened());
      return {
        opened: [opened(), toggle("M1"), toggle("M2")],
        sorted: [sort("Families"), sort("Families"), sort("Motif")],
        found: ["gcn4", "ccgta", "TTACGG", "TGAYTC", "nothing", ""].map(find),
        charts: all("#M1 .chart, #M1 .family").map((e) => e.getBBox().width > 0),
        text: all("#M1")[0].innerText,
        injected: all("img, i:not(.key)").length + (window.ran ?? 0),
        grid: all(".grid tr").map((row) => row.cells.length),
        overflow: document.documentElement.scrollWidth > innerWidth,
      };"""
    seen = in_browser(page, script, "#M2")
    assert seen["opened"] == [["M2"], ["M1", "M2"], ["M1"]]
    assert seen["sorted"] == [["M1", "M2"], ["M2", "M1"], ["M1", "M2"]]
    assert seen["found"] == [["M1"], ["M2"], ["M2"], ["M1"], [], ["M1", "M2"]]
    assert seen["charts"] == [True] * 4
    assert f"Gcn4{MARKUP}" in seen["text"] and "<b>peaks" in seen["text"]
    assert (seen["injected"], seen["overflow"]) == (0, False)
    assert seen["grid"] == [2 + 3] * (1 + 5 * 2)


def test_a_run_without_motifs_or_a_species_tree_still_gets_a_page(tmp_path):
    families = [replace(family, tree=TREE) for family in simulated_families({})]
    run = run_case(tmp_path, families, None, SETTINGS)
    page, track = tmp_path / "report.html", tmp_path / "peaks.bed"
    track.write_text(f"{families[0].genes[0].id}\t5\t9\n")
    arguments = ["report", str(run.path), "-o", str(page), "--track", str(track), "-j", "1"]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    text = in_browser(page, "return document.body.innerText;")
    for phrase in ("No motif is significant", "no sites to test", "Not estimated", "its own tree"):
        assert phrase in text


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("--known", ">x\nACGT\n", "line 1: expected JASPAR's 4 rows"),
        ("--track", "1\t5\t9\n", r"\(1\).*\(chrA\)"),
        ("--track", "chrA\t5\t9\nchrB\t5\t9\n", "A, B; say which with --species"),
        ("--species", "", "no species .* it has A, B, C"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(made, tmp_path, option, content, message):
    (tmp_path / "file").write_text(content)
    page = tmp_path / "report.html"
    arguments = ["report", str(made[0] / "run"), "-o", str(page), option, str(tmp_path / "file")]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code and re.search(message, result.stderr)
    assert not page.exists()


def test_curves_are_exact_for_searched_words_and_near_for_others(made, tmp_path):
    run = made[1].run
    searched, other = "TCGAGTCA", "GAYT"
    finder = SiteFinder(run.corpus, "af")
    exact, sampled = score_curves(run, finder, [searched, other], QUIET)
    assert (exact.sampled, sampled.sampled) == (False, True)
    assert (tuple(exact.families), tuple(exact.backgrounds)) == stored_table(run)[searched]
    group = ["".join(letters) for letters in permutations(other)]
    table = stored_table(run_case(tmp_path, run.families, TREE, SETTINGS, words=group))
    assert tuple(sampled.families) == table[canonical(other)][0]
    low, high = np.quantile([table[canonical(word)][0] for word in group], [0.25, 0.75], axis=0)
    assert (low <= sampled.backgrounds).all() and (sampled.backgrounds <= high).all()


@pytest.mark.parametrize("mode", ["af", "ab"])
def test_distances_and_the_family_view_equal_a_plain_search(tmp_path, mode):
    rng, word = random.Random(1), "GAYA"
    families = []
    for number in range(12):
        row = "".join(rng.choices("GGAAACT-", k=80))
        at = Location("chr", 100 * number, 100 * number + 80 - row.count("-"), "+-"[number % 2])
        genes = [Gene("a", "A", row, at), Gene("c", "C", "T" * 80)]
        genes += [Gene(f"b{n}", "B", row if n == 4 else "T" * 80) for n in range(5)]
        families.append(Family(f"F{number}", tuple(genes)))
    run = run_case(tmp_path, families, TREE, replace(SETTINGS, mode=mode), words=[word])
    distances = {}
    for family in families:
        row = family.genes[0].sequence
        row = row.replace("-", "") if mode == "af" else row
        if ends := [hit.start() + len(word) for hit in either_strand(word).finditer(row)]:
            distances[family.name] = [len(row[end:].replace("-", "")) for end in ends]
    sites = SiteFinder(run.corpus, mode).find(word, min_bls=15)
    targets = TargetFinder(run, SpeciesMap(run, "A")).find(sites)
    every = np.concatenate(list(distances.values()))
    histogram = targets.distances
    edges = np.arange(len(histogram.counts) + 1) * histogram.bin_width - 0.5
    assert histogram.counts.tolist() == np.histogram(every, edges)[0].tolist()
    assert histogram.expected.sum() == pytest.approx(len(every))
    assert targets.gene_count == len(distances)
    for target in targets.top:
        own = distances[target.family]
        assert (target.sites, target.distance) == (len(own), min(own))
    view = targets.family
    assert ([row.gene.id for row in view.rows], view.hidden_paralogs) == (
        ["a", "b4", "b0", "b1", "c"],
        2,
    )
    first = view.rows[0]
    assert list(first.distances) == distances[view.target.family]
    assert view.rows[1].shown == first.shown == min(first.distances)
    assert first.letters[1] in ("GACA", "GATA")
    bases = first.gene.sequence.replace("-", "")
    assert "".join(first.letters) in f"{bases} {reverse_complement(bases)}"


def test_a_tree_is_laid_out_by_its_branch_lengths():
    layout = lay_out(parse_tree("((A:1,B:2):3,C:1);"))
    assert (layout.x, layout.y) == ((4, 5, 3, 1, 0), (0, 1, 0.5, 2, 1.25))
    assert layout.branches[0] == ((3, 0.5), (3, 0), (4, 0))


def test_a_track_keeps_rows_whose_chromosome_looks_like_a_comment(tmp_path):
    families = [
        replace(family, genes=tuple(Gene(f"#{g.id}", g.species, g.sequence) for g in family.genes))
        for family in simulated_families({})[:5]
    ]
    run, track = run_case(tmp_path, families, TREE, SETTINGS), tmp_path / "peaks.bed"
    track.write_text(f"# a comment\n{families[0].genes[1].id}\t1\t5\n")
    evidence = report(run, tmp_path / "report.html", tracks=[track], resources=QUIET)
    assert (evidence.species, evidence.tracks[0].track.rows) == ("B", 1)
