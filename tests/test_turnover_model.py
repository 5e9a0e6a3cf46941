"""The model's closed forms, and its kernels against plain sums."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from scipy.integrate import quad_vec, solve_ivp
from scipy.linalg import expm

from blsspeller.errors import InputError, SettingsError
from blsspeller.formats.newick import parse_tree
from blsspeller.motif import Motif
from blsspeller.turnover import _clusters, _pruning
from blsspeller.turnover._pairhmm import Forward
from blsspeller.turnover.arrays import ABSENT, indexes
from blsspeller.turnover.builder import BORDER, Block, Kind, PairHmm, State, Transition
from blsspeller.turnover.consensus import THRESHOLD, consensus
from blsspeller.turnover.designs import DESIGNS, background, full, with_turnover
from blsspeller.turnover.history import History
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Indels, Parameters, Sites
from blsspeller.turnover.profiles import Runs, Side, letter_vectors
from blsspeller.turnover.substitution import GAINED, LOST, RETAINED
from tests.turnover_reference import dense_forward, site_odds

LIVELY = Parameters(indels=Indels(rate=1.0), sites=Sites(density=0.15, turnover=2.0))
FACTORS = [
    Motif.from_counts("a", [[8, 1, 1, 0], [0, 7, 2, 1], [1, 1, 6, 2]]),
    Motif.from_word("TY"),
]


def ordered(parameters, elements):
    """Any number of the first element, and then the last."""
    hmm = PairHmm()
    before = hmm.region(background(parameters.indels), may_end=False)
    after = hmm.region(background(parameters.indels))
    hmm.sites(before, elements[0], with_turnover(parameters, elements[0]))
    hmm.sites(before, elements[-1], with_turnover(parameters, elements[-1]), then=after)
    return hmm


def side(model, sequence, runs=None):
    every_window = np.full(len(model.elements), -np.inf)
    profile = _pruning.scan(model, letter_vectors(sequence, model.frequencies), every_window)
    return Side(profile, runs or Runs.none(len(sequence)))


def forward(model, length, parent, child):
    rows = parent.profile.length + 1
    low, high = np.zeros(rows, np.int32), np.full(rows, child.profile.length, np.int32)
    return Forward(model, model.branch(length), parent, child, low, high, least_weight=0)


def random_bases(random, least, most):
    return "".join(random.choice([*"ACGT"], random.integers(least, most)))


@pytest.mark.parametrize("design", [*DESIGNS.values(), ordered])
@pytest.mark.parametrize("length", [0.0, 0.01, 0.4, 30.0])
def test_transition_rows_sum_to_one(design, length):
    model = Model(LIVELY, FACTORS, design)
    layout = model.layout
    rows = np.bincount(layout.sources, model.branch(length).edges) + layout.endings
    np.testing.assert_allclose(rows, 1, atol=1e-12)


def test_the_papers_model_has_its_number_of_states():
    factors = [Motif.from_word("A" * width) for width in (8, 9, 12, 8, 10, 10, 7)]
    model = Model(Parameters(indels=Indels(extension=0, long_share=0)), factors)
    assert (model.layout.kinds != Kind.SILENT).sum() == 871


def test_birth_and_death_agree_with_integration():
    sites, t = Sites(density=0.05, turnover=0.7), 1.3
    birth = sites.density * sites.turnover / (1 - sites.density)
    solved = solve_ivp(
        lambda _, p: birth * (1 - p) - sites.turnover * p, (0, t), [1, 0], rtol=1e-10, atol=1e-12
    )
    np.testing.assert_allclose(solved.y[:, -1], [1 - sites.lost(t), sites.gained(t)], rtol=1e-7)


@pytest.mark.parametrize("class_", [0, 1, 3, 7, 12])
def test_substitution_matrices_agree_with_integration(class_):
    classes, t = Model(LIVELY, FACTORS).classes, 0.7
    plain, own, equilibrium = classes.rates[0], classes.rates[class_], classes.equilibria[class_]
    matrices = classes.matrices(t)[:, class_]

    def switching(before, after):
        return quad_vec(lambda u: expm(before * u) @ expm(after * (t - u)), 0, t)[0] / t

    np.testing.assert_allclose(matrices[RETAINED], expm(own * t), atol=1e-10)
    np.testing.assert_allclose(matrices[LOST], switching(own, plain), atol=1e-10)
    np.testing.assert_allclose(matrices[GAINED], switching(plain, own), atol=1e-10)
    np.testing.assert_allclose(equilibrium @ own, 0, atol=1e-12)
    assert -classes.equilibria[0] @ np.diag(plain) == pytest.approx(1)


def test_halpern_bruno_rate():
    classes = Model(LIVELY, FACTORS).classes
    plain, column = classes.rates[0], classes.equilibria[1]
    ratio = column[1] * plain[1, 0] / (column[0] * plain[0, 1])
    assert classes.rates[1, 0, 1] == pytest.approx(plain[0, 1] * np.log(ratio) / (1 - 1 / ratio))


@pytest.mark.parametrize("design", [full, DESIGNS["complete-orthology"], ordered])
@pytest.mark.parametrize("seed", range(4))
def test_kernel_equals_the_dense_sum(design, seed):
    random, model = np.random.default_rng(seed), Model(LIVELY, FACTORS, design)
    parent, child = (side(model, random_bases(random, 4, 11)) for _ in range(2))
    expected = dense_forward(
        model, model.branch(0.3), parent.profile.vectors, child.profile.vectors
    )
    assert forward(model, 0.3, parent, child).log_odds == pytest.approx(np.log(expected), abs=1e-9)


def test_optional_runs_equal_the_sum_over_what_is_kept():
    model = Model(LIVELY)
    pieces = [[("AC", 0.3), ("G", 1), ("T", 0.6), ("TA", 0.2)], [("A", 1), ("CG", 0.7), ("T", 0.4)]]

    def optional(parts):
        sequence = "".join(letters for letters, _ in parts)
        runs, at = Runs.none(len(sequence)), 0
        for letters, chance in parts:
            if chance < 1:
                runs.keep_weights[at], runs.skip_starts[at + len(letters)] = chance, at
                runs.skip_weights[at + len(letters)] = 1 - chance
            at += len(letters)
        return side(model, sequence, runs)

    def choices(parts):
        for chosen in product(*([(letters, p), ("", 1 - p)] for letters, p in parts)):
            letters, chances = zip(*chosen, strict=True)
            yield letter_vectors("".join(letters), model.frequencies), np.prod(chances)

    expected = sum(
        p * q * dense_forward(model, model.branch(0.3), ours, theirs)
        for (ours, p), (theirs, q) in product(*map(choices, pieces))
        if p * q
    )
    assert forward(model, 0.3, *map(optional, pieces)).log_odds == pytest.approx(np.log(expected))


def test_paths_are_drawn_by_their_probability():
    model, draws = Model(LIVELY, FACTORS), 4000
    parent, child = side(model, "TACGTCA"), side(model, "TACGGTTA")
    table, seen = forward(model, 0.4, parent, child), {}
    for seed in range(draws):
        rows, columns, states = table.draw(seed)
        assert rows[rows != ABSENT].tolist() == [*range(7)]
        assert columns[columns != ABSENT].tolist() == [*range(8)]
        for step in zip(np.cumsum(rows >= 0), np.cumsum(columns >= 0), states, strict=True):
            seen[step] = seen.get(step, 0) + 1 / draws
    ranked = sorted(seen, key=seen.get, reverse=True)
    layout = model.layout
    sides = [(layout.parent_classes[s] > 0, layout.child_classes[s] > 0) for *_, s in ranked]
    vectors = parent.profile.vectors, child.profile.vectors
    for sort in product((False, True), repeat=2):  # the background, a gain, a loss, a retention
        step = ranked[sides.index(sort)]
        without = dense_forward(model, model.branch(0.4), *vectors, barred=step)
        chance = 1 - without / np.exp(table.log_odds)
        assert seen[step] == pytest.approx(chance, abs=4 * np.sqrt(chance / draws))


@pytest.mark.parametrize("rows", [("ACGTC",) * 4, ("ACGTC", "ACGTC", "ACGTC", "TTGAC")])
def test_window_pruning_is_close_to_the_sum_over_all_stories(rows):
    model = Model(Parameters(sites=Sites(turnover=1.0)), [Motif.from_word("ACGTC")])
    tree = parse_tree("((a:0.1,b:0.15):0.1,(c:0.05,d:0.3):0.1);")
    leaves = [side(model, row).profile for row in rows]
    history = History.by_dollo(tree, [indexes(range(5))] * 4)
    tracer, cluster = _clusters.Clusters(model, history, leaves), indexes([[0], [6], [0]])
    odds, present = site_odds(model, tree, [leaf.vectors for leaf in leaves], 0)
    assert tracer.weigh(cluster)[0, 0] == pytest.approx(np.log(odds), abs=0.1)
    np.testing.assert_allclose(tracer.trace(cluster)[1][0], present, atol=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_competition_equals_the_sum_over_all_parses(seed):
    random = np.random.default_rng(seed)
    starts = random.integers(0, 12, 8)
    ends, odds = starts + random.integers(1, 5, 8), random.exponential(2, 8)
    total, shares = 0, np.zeros(8)
    for chosen in (c for size in range(9) for c in combinations(range(8), size)):
        if all(ends[a] <= starts[b] or ends[b] <= starts[a] for a, b in combinations(chosen, 2)):
            total += odds[[*chosen]].prod()
            shares[[*chosen]] += odds[[*chosen]].prod()
    items = indexes([starts, ends, 0 * starts, 0 * starts])
    assert _clusters.log_total(items, np.log(odds), np.ones(1)) == pytest.approx(np.log(total))
    np.testing.assert_allclose(_clusters.compete(items, np.log(odds), np.ones(1)), shares / total)


@pytest.mark.parametrize("seed", range(5))
def test_consensus_of_two_has_the_best_expected_gain(seed):
    random = np.random.default_rng(seed)
    samples = [
        [indexes(np.sort(random.choice(8, size, replace=False))) for size in (5, 6)]
        for _ in range(7)
    ]
    gains = np.mean([a[:, None] == b for a, b in samples], axis=0) - THRESHOLD
    best = max(
        gains[[*rows], [*columns]].sum()
        for size in range(1, 6)
        for rows, columns in product(combinations(range(5), size), combinations(range(6), size))
    )
    ours, theirs = consensus(parse_tree("(a:1,b:1);"), samples)
    assert gains[ours[:, None] == theirs].sum() == pytest.approx(best)


def test_dollo_keeps_a_column_between_the_leaves_that_have_it():
    tree = parse_tree("((a:1,b:1):1,c:1);")
    history = History.by_dollo(tree, [indexes([0, 1, 2]), indexes([0, 1]), indexes([0, 2, 3])])
    origins = [own.tolist() for own in history.origins]
    assert origins == [[0, 1, 2], [0, 1], [0, ABSENT, 1], [0, 1, ABSENT], [ABSENT] * 2]


def test_builder_refuses_wrong_blocks():
    first, second = State(Kind.MATCH, 1, 1), State(Kind.MATCH, 2, 2)

    def design(*transitions):
        def build(parameters, elements):
            hmm = PairHmm()
            block = Block((first, second), tuple(Transition(*t) for t in transitions))
            hmm.sites(
                hmm.region(background(parameters.indels)), elements[2], [(block, lambda t: 0.1)]
            )
            return hmm

        return Model(LIVELY, FACTORS, build)

    assert design((BORDER, first), (first, second), (second, BORDER)).priors[2] == 0.1
    with pytest.raises(SettingsError, match="in order"):
        design((BORDER, second), (second, first), (first, BORDER))
    with pytest.raises(SettingsError, match="no probabilities"):
        design((BORDER, first), (first, second, lambda t: 0.5), (second, BORDER))


def test_parameters_survive_their_file(tmp_path):
    parameters = replace(LIVELY, sites=Sites(shares={"a": 0.3, "b": 0.7}))
    parameters.save(tmp_path / "model.json")
    assert Parameters.load(tmp_path / "model.json") == parameters


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "line 1: this is no model in JSON"),
        ("[]", "no format_version"),
        ('{"format_version": 2}', "format 2"),
        ('{"format_version": 1, "scale": -1}', "scale must be"),
        ('{"format_version": 1, "sites": {"density": NaN}}', "density must be"),
        ('{"format_version": 1, "indels": {"rat": 1}}', "rat"),
        ('{"format_version": 1, "frequencies": [1, 1]}', "4 numbers"),
    ],
)
def test_a_wrong_model_file_is_named(tmp_path, text, cause):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        Parameters.load(tmp_path / "model.json")
