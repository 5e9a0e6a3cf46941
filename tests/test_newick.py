import random
import re
from itertools import combinations

import pytest
from Bio import Phylo

from blsspeller.errors import InputError
from blsspeller.formats import newick
from blsspeller.formats.newick import format_tree, parse_tree, read_tree
from blsspeller.tree import Tree
from tests.reference import span

PLAIN = Tree((2, 2, 4, 4, -1), (0.1, 0.25, 3.0, 1e-6, 0.0), ("A", "B", "", "C", ""))


@pytest.mark.parametrize(
    "text",
    [
        "((A:0.1,B:0.25):3,C:0.000001);",
        "((A:.1,B:+2.5E-1):3.,C:1e-06):0.7;",
        "[&R] (('A':0.1[&&NHX:S=x:D=N], \"B\"[a, (b)]:0.25):[&r=1]3[100],C:1e-6)[end];",
        "(\n\t(\n\t\tA : 0.1 ,\n B:0.\n25\n):3,\nC:1e-6\n)\n;\n\n",
        "((A:0.1,B:0.25):3,C:1e-6)",
    ],
)
def test_ways_to_write_one_tree(text):
    assert parse_tree(text) == PLAIN


def test_names_and_supports():
    tree = parse_tree("(A B:1,'it''s (1)':1,(D._tani:1,x|y#1:1)100/98:1)N0;")
    assert tree.names == ("A B", "it's (1)", "D._tani", "x|y#1", "100/98", "N0")


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        (" \n", "there is no tree", 1),
        ("(A:1,\nB);", "the branch to 'B' has no length", 2),
        ("((A:1,B:1),C:1);", "a clade that ends with 'B' has no length", 1),
        ("(A:1,B:-0.1);", "the branch to 'B' has a negative length", 1),
        ("(A:1,B:nan);", "expected the length of the branch to 'B'", 1),
        ("(A:1,B:1e999);", "expected the length", 1),
        ("(A:0,1,B:0,2);", "the branch to '1' has no length", 1),
        ("(A:1 B:1);", "found '1 B'", 1),
        ("(A:1,\n\nA:1);", "the leaf 'A' is repeated", 3),
        ("(A:1,:1);", "expected a leaf's name", 1),
        ("((A:1,B:1):1,C:0.", "cut off", 1),
        ("(A:1,B:1));", "expected the final ';'", 1),
        ("(A:1,B:1);\n(A:1,B:2);", "give one tree only", 2),
        ("(A:1,'B:1);", "has no partner", 1),
        ("(A:1,B:1[x);", "has no partner", 1),
        ("#NEXUS\nbegin trees;", "not a Newick tree", 1),
        ("some words\n", "not a Newick tree", 1),
    ],
)
def test_faults_name_their_file_and_line(tmp_path, text, cause, line):
    path = tmp_path / "tree.nwk"
    path.write_text(text)
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        read_tree(path)
    assert (caught.value.path, caught.value.line) == (path, line)


def test_round_trip_is_exact():
    rng = random.Random(0)
    for _ in range(200):
        parents, names, loose = [], [], []
        while len(loose) != 1 or rng.random() < 0.7:
            children = rng.choice([0, 0, 1, 2, 2, 3, 3])
            for _ in range(min(children, len(loose))):
                parents[loose.pop()] = len(parents)
            loose.append(len(parents))
            parents.append(-1)
            names.append("".join(rng.choices("#>a_ '\"(),:;[]\té", k=3)) + str(len(names)))
        lengths = [rng.random() * 10 ** rng.randint(-20, 3) for _ in parents[1:]]
        tree = Tree(tuple(parents), (*lengths, 0.0), tuple(names))
        assert parse_tree(format_tree(tree)) == tree


def test_depth_is_bounded_only_by_size(monkeypatch):
    depth = 5000
    text = "(" * depth + "x:1" + "".join(f",L{n}:1):1" for n in range(depth)) + ";"
    tree = parse_tree(text)
    assert len(tree.leaves) == depth + 1
    assert parse_tree(format_tree(tree)) == tree
    monkeypatch.setattr(newick, "MAX_TREE_NODES", 2 * depth)
    with pytest.raises(InputError, match="more than 10,000 nodes"):
        parse_tree(text)


@pytest.mark.parametrize(
    "name",
    [
        "formats/newick/RAxML_bipartitions.H3",
        "formats/newick/iqtree_yeast.treefile",
        "formats/newick/mtCDNA_timetree.nwk",
        "formats/orthofinder/SpeciesTree_rooted.txt",
        "formats/orthofinder/SpeciesTree_rooted_node_labels.txt",
        "fly/enhancers/species.nwk",
        "yeast/species.nwk",
    ],
)
def test_real_trees_agree_with_biopython(shared, name):
    assert_same_distances(read_tree(shared / "data" / name), shared / "data" / name)


def test_real_nhx_is_refused_for_its_repeated_leaves_alone(shared, tmp_path):
    path = shared / "data/formats/newick/ADH.nhx"
    with pytest.raises(InputError, match="the leaf 'ADH2' is repeated"):
        read_tree(path)
    renamed = tmp_path / "renamed.nhx"
    renamed.write_text(re.sub(r"ADH\w", lambda m: f"{m[0]}_{m.start()}", path.read_text()))
    assert_same_distances(read_tree(renamed), renamed)


def assert_same_distances(tree, path):
    other = Phylo.read(path, "newick")
    assert list(tree.leaves) == [leaf.name for leaf in other.get_terminals()]
    ways = {leaf.name: set(other.get_path(leaf)) for leaf in other.get_terminals()}
    for a, b in combinations(tree.leaves, 2):
        distance = sum(clade.branch_length for clade in ways[a] ^ ways[b])
        assert span(tree, frozenset([a, b])) == pytest.approx(distance)
