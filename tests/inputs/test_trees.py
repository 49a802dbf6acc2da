from contextlib import suppress

import dendropy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catcore.arguments import as_alignment, as_outgroup
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.newick import parse_tree, parse_trees, read_tree

NAMES = st.text(st.characters(exclude_categories=["C", "Zl", "Zp"]), min_size=1, max_size=8)


@st.composite
def trees(draw):
    """Rooted or not, with polytomies and nodes of one child."""
    names = draw(st.lists(NAMES, min_size=3, max_size=12, unique_by=lambda n: n.replace(" ", "_")))
    parents, loose = [0] * len(names), list(range(len(names)))
    while len(loose) > 1:
        loose = draw(st.permutations(loose))
        count = draw(st.sampled_from([2, 2, 2, 3, 4, 1]))
        for child in loose[:count]:
            parents[child] = len(parents)
        loose = [*loose[count:], len(parents)]
        parents.append(0)
    lengths = [draw(st.integers(0, 800)) / 64 for _ in parents[:-1]]
    return Tree(names, parents[:-1], lengths)


def oracle(newick):
    """DendroPy's distances between tips, and its inner splits."""
    namespace = dendropy.TaxonNamespace(is_case_sensitive=True)
    tree = dendropy.Tree.get(
        data=newick,
        schema="newick",
        taxon_namespace=namespace,
        preserve_underscores=True,
        case_sensitive_taxon_labels=True,
    )
    matrix = tree.phylogenetic_distance_matrix()
    distances = {(a.label, b.label): matrix(a, b) for a in namespace for b in namespace}
    everyone = frozenset(taxon.label for taxon in namespace)
    clades = [frozenset(tip.taxon.label for tip in node.leaf_iter()) for node in tree]
    splits = {frozenset([c, everyone - c]) for c in clades if 1 < len(c) < len(everyone) - 1}
    return distances, splits


def named_splits(tree):
    sides = (frozenset(tree.smaller_side(split)) for split in tree.splits())
    return {frozenset([side, frozenset(tree.names) - side]) for side in sides}


@given(trees())
def test_newick_round_trips_any_name(tree):
    again = parse_tree(tree.newick("a note")).for_taxa(tree.names)
    assert again.digest() == tree.digest()


@given(trees(), st.data())
def test_rerooting_and_reading_agree_with_dendropy(tree, data):
    tree = Tree([f"t {tip}'s" for tip in range(tree.tips)], tree.parents, tree.lengths)
    distances, splits = oracle(tree.newick())
    outgroup = data.draw(st.lists(st.sampled_from(tree.names), min_size=1, max_size=2))
    order = data.draw(st.permutations(tree.names))
    read = parse_tree(tree.newick())
    for same in (read, tree.unrooted(), tree.rooted_on(outgroup), tree.for_taxa(order)):
        assert oracle(same.newick()) == (pytest.approx(distances), splits)
        assert named_splits(same) == splits
    assert np.array_equal(tree.rooted_on(outgroup).unrooted().parents, tree.unrooted().parents)


def test_support_follows_its_branch_on_rerooting():
    tree = parse_tree("(a:1,b:1,((c:1,d:1)70:1,(e:1,f:1)80:2)90:1);")
    assert tree.rooted_on("c").newick() == "(c:0.5,(d:1,((a:1,b:1)90:1,(e:1,f:1)80:2)70:1):0.5);"
    assert tree.rooted_on(["e", "f"]).newick() == (
        "(((a:1,b:1)90:1,(c:1,d:1)70:1)80:1,(e:1,f:1)80:1);"
    )
    assert tree.separates(["a", "b"]) and not tree.separates(["a", "c"])


@pytest.mark.parametrize(
    "text",
    [
        "((a b:1,B:2)95:1,c:1e0,d:1);",
        "[&U] ( ('a b' : 1 ,\n B:[x]2[&&NHX:S=it's] ) '95' : 1,\n\tc:1,d:1.0):0.0\n",
        "((a_b:1,B:2)95:0.25,(c:1,d:1):0.75)root;;",
        "#NEXUS\nbegin trees;\ntranslate 1 'a b', 2 B,\n3 c, 4 d;\n"
        "tree 'x=y' [&lnP=-1] = [&U] ((1:1,2:2)95:1,3:1,4:1);\nend;",
    ],
)
def test_trees_as_people_save_them(tmp_path, text):
    path = tmp_path / "tree"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    tree = read_tree(path).for_taxa(["d", "c", "B", "a b"]).unrooted()
    assert tree.newick() == "(d:1,c:1,(B:2,'a b':1)95:1);"


def test_a_ladder_of_5000_tips():
    text = "(" * 4999 + "t0" + "".join(f",t{tip})" for tip in range(1, 5000)) + ";"
    tree = parse_tree(text)
    assert parse_tree(tree.newick()).for_taxa(tree.names).digest() == tree.digest()
    assert len(tree.rooted_on("t2500").splits()) == 4997


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(a,b,\n(c,d);", "line 2.*missing"),
        ("(a,b,c));", "column 8: unexpected"),
        ("(a,,c);", "no name"),
        ("(a,b,a);", "repeated taxon names: 'a'"),
        ("(a:1,b:x,c:1);", "'x' is not a branch length"),
        ("(a:nan,b,c);", "not a branch length"),
        ("('a,b,c);", "no partner"),
        ("(a,b,c);(a,c,b);", "2 trees"),
        (">a\nMKV", "starts with"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse_tree(text)


def test_a_mismatch_lists_both_sides():
    with pytest.raises(InputError, match=r"in the tree: 'x'\. Only in the alignment: 'c', 'd'"):
        parse_tree("(a,b,x);").for_taxa(["a", "b", "c", "d"])


def test_a_tree_decides_where_fasta_names_end(tmp_path):
    path = tmp_path / "a.fasta"
    path.write_text(">Homo sapiens\nMKL\n>Mus musculus\nMKL\n>Danio\nMKL\n")
    assert as_alignment(path, parse_tree("(Homo,Mus,Danio);")).names[0] == "Homo"
    long = parse_tree("(Homo_sapiens,'Mus musculus',Danio);")
    assert as_alignment(path, long).names[0] == "Homo sapiens"


def test_outgroups():
    names = ["a", "b", "c,d", "e f"]
    assert as_outgroup("e_f, a", names) == ("a", "e f")
    assert as_outgroup("c,d", names) == ("c,d",)
    for bad, message in [("z", "names 'z'"), (names, "every taxon")]:
        with pytest.raises(InputError, match=message):
            as_outgroup(bad, names)


@settings(max_examples=500)
@given(st.sampled_from(["", "(", "#NEXUS begin trees; tree "]), st.text("(),:;[]'\"=ab1 \n"))
def test_any_text_is_read_or_refused(start, text):
    with suppress(InputError):
        for tree in parse_trees(start + text):
            assert parse_tree(tree.newick()).names == tree.names
