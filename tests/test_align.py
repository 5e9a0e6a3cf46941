"""`align`, `train`, `simulate` and `draw`, as users meet them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from blsspeller.cli import main
from blsspeller.errors import InputError
from blsspeller.family import GAP, Family, Gene
from blsspeller.formats.motifs import write_meme
from blsspeller.formats.newick import format_tree, parse_tree
from blsspeller.motif import Motif
from blsspeller.parallel import Resources
from blsspeller.turnover import align as align_module
from blsspeller.turnover.align import align
from blsspeller.turnover.builder import PairHmm
from blsspeller.turnover.decode import align_family
from blsspeller.turnover.designs import background, complete_orthology, with_turnover
from blsspeller.turnover.history import columns_of
from blsspeller.turnover.known import KnownSite, read_known_sites
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Indels, Parameters, Sites
from blsspeller.turnover.results import as_text, read_result, write_files
from blsspeller.turnover.simulate import simulate, simulate_families
from blsspeller.turnover.train import fit

TREE = parse_tree("((a:0.12,b:0.1):0.1,(c:0.15,d:0.2):0.1);")
FACTORS = [Motif.from_word("TGACTCATCG"), Motif.from_word("CCGATAAGRC")]
MODEL = Model(Parameters(), FACTORS)


def bases(seed, length):
    return "".join(np.random.default_rng(seed).choice([*"ACGT"], length))


def family_of(**sequences):
    return Family("f", tuple(Gene(id, id[0], letters) for id, letters in sequences.items()))


def aligned_pairs(family):
    columns = [columns_of(gene.sequence) for gene in family.genes]
    return {
        (a, b, *pair)
        for a, ours in enumerate(columns)
        for b, theirs in enumerate(columns[:a])
        for pair in zip(*np.intersect1d(ours, theirs, return_indices=True)[1:], strict=True)
    }


def f_score(truth, given):
    return 2 * len(truth & given) / (len(truth) + len(given))


def check_rows(family, result):
    assert len({len(gene.sequence) for gene in result.family.genes}) == 1
    assert [(g.id, g.sequence.replace(GAP, "")) for g in result.family.genes] == [
        (g.id, g.sequence.replace(GAP, "")) for g in family.genes
    ]


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.stderr


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    (folder / "tree.nwk").write_text(format_tree(TREE))
    write_meme(folder / "factors.meme", FACTORS)
    simulate(
        folder / "tree.nwk",
        folder / "true",
        factors=folder / "factors.meme",
        families=4,
        length=120,
    )
    return folder


def sites_of(results):
    return {(s.gene, s.start, s.strand, s.factor) for result in results for s in result.sites}


def test_simulated_alignments_and_sites_are_found():
    truths = list(simulate_families(TREE, MODEL, families=4, length=600))
    results = [align_family(truth.family, MODEL, tree=TREE) for truth in truths]
    assert f_score(sites_of(truths), sites_of(results)) > 0.75
    for truth, result in zip(truths, results, strict=True):
        check_rows(truth.family, result)
        assert f_score(aligned_pairs(truth.family), aligned_pairs(result.family)) > 0.85


def test_simulated_sites_come_and_go_at_the_models_rates():
    sites = Sites(density=0.03, turnover=1.0)
    model, tree = Model(Parameters(sites=sites), FACTORS), parse_tree("(a:0,b:0.3);")
    results = list(simulate_families(tree, model, families=30, length=1000))
    before = sum(site.species == "a" for result in results for site in result.sites)
    events = [event.event for result in results for event in result.events]
    assert before / (30_000 - 9 * before) == pytest.approx(sites.density, rel=0.12)
    assert events.count("loss") / before == pytest.approx(sites.lost(0.3), rel=0.2)
    assert events.count("gain") / before == pytest.approx(sites.lost(0.3), rel=0.3)


def test_training_recovers_the_parameters():
    truth = Parameters(
        scale=0.6,
        frequencies=(0.35, 0.15, 0.2, 0.3),
        exchange_rates=(1, 5, 1, 1, 5, 1),
        indels=Indels(rate=0.3, extension=0.3, long_share=0.05, long_extension=0.9),
        sites=Sites(density=0.02, turnover=1.0, shares={"TGACTCATCG": 0.75, "CCGATAAGRC": 0.25}),
    )
    results = simulate_families(TREE, Model(truth, FACTORS), families=20, length=400)
    found = fit([result.family for result in results], MODEL, tree=TREE).parameters
    rates = np.array(found.exchange_rates)
    assert found.scale == pytest.approx(truth.scale, rel=0.1)
    assert found.frequencies == pytest.approx(truth.frequencies, abs=0.02)
    assert rates[[1, 4]].mean() / rates[[0, 2, 3, 5]].mean() == pytest.approx(5, rel=0.25)
    assert found.indels.rate == pytest.approx(0.3, rel=0.2)
    assert found.indels.short_extension(0.15) == pytest.approx(0.33, abs=0.08)
    assert found.sites.density == pytest.approx(0.02, rel=0.25)
    assert found.sites.turnover == pytest.approx(1.0, rel=0.4)
    assert found.sites.speed == pytest.approx(1.0, rel=0.3)
    assert found.sites.shares == pytest.approx(truth.sites.shares, abs=0.1)


def test_a_loss_is_put_on_its_branch():
    left, right = bases(1, 60), bases(2, 60)
    kept, broken = left + "TGACTCATCG" + right, left + "TGTTAG" + right
    family = family_of(a=kept, b=broken, c=kept, d=kept)
    result = align_family(family, MODEL, tree=TREE)
    assert [(s.gene, s.start, s.strand, s.shared_by) for s in result.sites] == [
        (gene, 60, "+", 3) for gene in "acd"
    ]
    assert [(e.event, e.branch, e.species) for e in result.events] == [("loss", "b", "b")]
    assert result.events[0].probability > 0.5
    assert not align_family(family, Model(None, FACTORS, complete_orthology), tree=TREE).sites


def test_overlapping_sites_are_both_called():
    row = bases(1, 40) + "TGACTCATCGATAAGAC" + bases(2, 40)
    model = Model(None, [FACTORS[0], Motif.from_word("ATCGATAAGAC")])
    result = align_family(family_of(a=row, b=row, c=row, d=row), model, tree=TREE)
    assert [(site.start, site.end) for site in result.sites if site.gene == "a"] == [
        (40, 50),
        (46, 57),
    ]


def in_order(parameters, elements):
    """The first factor on the plus strand, and only after it the second on the minus strand."""
    hmm = PairHmm()
    before, after = (hmm.region(background(parameters.indels)) for _ in range(2))
    hmm.sites(before, elements[0], with_turnover(parameters, elements[0]), then=after)
    hmm.sites(after, elements[3], with_turnover(parameters, elements[3]))
    return hmm


def test_a_grammar_restricts_order_and_orientation():
    model = Model(None, FACTORS, in_order)
    words = ["GTCTTATCGG", "TGACTCATCG", "CCGATAAGAC", "GTCTTATCGG", ""]
    row = "".join(bases(seed, 25) + word for seed, word in enumerate(words))
    result = align_family(family_of(a=row, b=row, c=row, d=row), model, tree=TREE)
    assert [(s.start, s.strand) for s in result.sites if s.gene == "a"] == [(60, "+"), (130, "-")]
    simulated = simulate_families(parse_tree("(a:0,b:0);"), model, families=5, length=900)
    orders = ["".join(s.strand for s in r.sites if s.species == "a") for r in simulated]
    assert {order.rstrip("-") for order in orders if order} == {"+"}


@pytest.mark.parametrize(
    "sequences",
    [
        {"a": "ACGT"},
        {"a": "", "b": ""},
        {"a": "A", "b": "", "c": "---", "d": "C"},
        {"a": "A", "b": "C", "c": "G", "d": "T"},
        {"a": "N" * 90, "b": "acgtRYnn" * 9, "d": "N"},
        {"a": bases(1, 3000), "b": bases(2, 5), "c": bases(3, 900)},
        {"a": "A" * 700, "b": "A" * 500, "c": "AT" * 300},
        {"a1": bases(1, 50), "a2": bases(1, 50), "a3": bases(2, 50)},
    ],
)
@pytest.mark.parametrize(
    "tree", [TREE, parse_tree("(a:0,b:0,c:0,d:0);"), parse_tree("(a:90,b:90,c:1,d:500);")]
)
def test_odd_families_keep_their_letters(sequences, tree):
    family = family_of(**sequences)
    check_rows(family, align_family(family, MODEL, tree=tree, samples=2))


def test_paralogs_align_with_their_own_orthologs():
    one, other = bases(1, 150), bases(2, 150)
    family = family_of(a1=one, a2=other, c1=other, c2=one, d1=one)
    rows = {g.id: g.sequence for g in align_family(family, Model(), tree=TREE).family.genes}
    assert rows["a1"] == rows["c2"] == rows["d1"] != rows["a2"] == rows["c1"]


def test_a_long_insertion_is_bridged():
    start, end = bases(1, 2500), bases(2, 2500)
    family = family_of(a=start + end, b=start + bases(3, 1500) + end)
    pairs = aligned_pairs(align_family(family, Model(), tree=TREE, samples=2).family)
    assert f_score({(1, 0, i + 1500 * (i >= 2500), i) for i in range(5000)}, pairs) > 0.99


def test_a_given_alignment_stays_as_it_is():
    truths = list(simulate_families(TREE, MODEL, families=4, length=600))
    results = [align_family(t.family, MODEL, tree=TREE, keep_alignment=True) for t in truths]
    assert [result.family for result in results] == [truth.family for truth in truths]
    assert f_score(sites_of(truths), sites_of(results)) > 0.75


def test_an_interrupted_run_resumes_to_the_same_bytes(files, tmp_path, monkeypatch):
    options = {"tree": files / "tree.nwk", "factors": files / "factors.meme", "samples": 2}
    done = []

    def two_only(family, **options):
        if len(done) == 2:
            raise KeyboardInterrupt
        done.append(family.name)
        return align_family(family, **options)

    source = files / "true" / "aligned.fa"
    align(source, tmp_path / "whole", **options, resources=Resources(jobs=1))
    monkeypatch.setattr(align_module, "align_family", two_only)
    with pytest.raises(KeyboardInterrupt):
        align(source, tmp_path / "cut", **options, resources=Resources(jobs=1))
    assert not (tmp_path / "cut" / "aligned.fa").exists()
    monkeypatch.undo()
    align(source, tmp_path / "cut", **options, resources=Resources(jobs=2))
    for name in ("aligned.fa", "sites.tsv", "events.tsv", "trees.tsv", "model.json"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_commands_work_together(files, tmp_path):
    given = [files / "true" / "aligned.fa", "--tree", files / "tree.nwk", "-j", 1]
    given += ["--factors", files / "factors.meme", "--keep-alignment"]
    model, result = tmp_path / "model.json", tmp_path / "result"
    code, messages = run("train", *given, "--sites", files / "true" / "sites.tsv", "-o", model)
    assert code == 0 and "Tuned" in messages
    assert run("train", *given, "-o", model) == (
        1,
        f"Error: {model} exists; add --force to replace it\n",
    )
    assert run("align", *given, "--model", model, "-o", result)[0] == 0
    assert json.loads((result / "model.json").read_text()) == json.loads(model.read_text())
    assert read_result(result, "F2").family == read_result(files / "true", "F2").family
    assert run("draw", result, "--family", "F2", "-o", tmp_path / "F2.svg")[0] == 0
    assert "<svg" in (tmp_path / "F2.svg").read_text()
    code, messages = run("draw", result, "-o", tmp_path / "any.svg")
    assert code == 2 and "such as F1" in messages


def test_results_are_read_back_as_written(files):
    truth = next(simulate_families(TREE, MODEL, length=120))
    assert replace(read_result(files / "true", "F1"), tree=truth.tree) == truth


@pytest.mark.parametrize(("family", "cell"), [("=1+1", "'=1+1"), ("#1", '"#1"')])
def test_names_become_no_formula_or_comment(tmp_path, family, cell):
    truth = next(simulate_families(TREE, MODEL, length=400))
    truth = replace(truth, family=replace(truth.family, name=family))
    write_files(tmp_path, [as_text([truth])])
    for name in ("sites.tsv", "trees.tsv"):
        assert (tmp_path / name).read_text().splitlines()[1].startswith(f"{cell}\t")
    assert replace(read_result(tmp_path, family), tree=truth.tree) == truth
    assert list(read_known_sites(tmp_path / "sites.tsv", [truth.family], FACTORS)) == [family]


def test_known_sites_in_either_layout(tmp_path):
    families, path = [family_of(a="A" * 30, b="A" * 30)], tmp_path / "sites"
    for text in (
        "f\t3\t13\ttgactcatcg\n",
        "Factor,Gene,Start,End\r\nTGACTCATCG,a,3,13\r\n",
        "Footprints of 2005\ntrack name=known\na\t3.0\t1.3e+01\tTGACTCATCG\n",
        "a\t3E+00\t1.30E+01\tTGACTCATCG\n",
        "chrom\tchromStart\tchromEnd\tname\na\t3\t13\tTGACTCATCG\n",
    ):
        path.write_text(text)
        known = read_known_sites(path, families, FACTORS)
        assert known == {"f": {"a": [KnownSite("TGACTCATCG", 3, 13)]}}
    path.write_text("a\t3\t1E+01\tTGACTCATCG\n")
    with pytest.raises(InputError, match="with all its digits"):
        read_known_sites(path, families, FACTORS)
    path.write_text("a\t3\t31\tTGACTCATCG\n")
    with pytest.raises(InputError, match="line 1: 3 to 31 is no stretch"):
        read_known_sites(path, families, FACTORS)


@pytest.mark.parametrize("gene", ["#a", '"a'])
def test_known_sites_of_any_gene_id(tmp_path, gene):
    (tmp_path / "sites").write_text(f"# a comment\n{gene}\t3\t13\tTGACTCATCG\n")
    known = read_known_sites(tmp_path / "sites", [family_of(**{gene: "A" * 30})], FACTORS)
    assert known == {"f": {gene: [KnownSite("TGACTCATCG", 3, 13)]}}
