import numpy as np
import pytest

import catcore
from catcore.composition.inputs import as_keff
from catcore.data.names import file_names
from catcore.hypotheses import as_hypotheses, as_site_likelihoods
from catcore.io.partitions import read_partitions

FULL = "((a,b),(c,d),(e,(f,g)));"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="input.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def test_every_way_to_state_a_clade_is_one_hypothesis(small, saved):
    given = [
        ["c", "a", "b"],
        "a, b,c",
        "((a,b,c),d,e,f,g);",
        "((d,e,f,g),(a,b,c));",
        saved("\ufeffa\r\nb\r\n\r\nc\r\n", "lines.txt"),
        saved("a b c", "words.txt"),
    ]
    _, found = as_hypotheses(small, given)
    assert len({each.digest() for each in found}) == 1
    assert not any(each.is_complete for each in found)


def test_names_come_from_the_user_the_file_or_the_place(small, saved):
    files = [saved(FULL, "x/tree.nwk"), saved(FULL, "y/tree.nwk"), saved(FULL * 2, "two.tre")]
    _, found = as_hypotheses(small, [*files, f"mine={files[0]}", FULL, "ab=a,b"])
    names = ["x/tree", "y/tree", "two-1", "two-2", "mine", "tree6", "ab"]
    assert [each.name for each in found] == names
    assert [each.name for each in as_hypotheses(small, files[:1] * 2)[1]] == ["tree-1", "tree-2"]
    assert file_names(["../a", "A", "a b", "=", "é"])[:4] == ["a", "A_2", "a_b", "unnamed"]


def test_odd_taxa_are_not_taken_for_syntax():
    taxa = dict.fromkeys(["=1+1", "a b", "c", "d", "e"], "ACDEFGHIKL")
    _, (bare, named) = as_hypotheses(taxa, ["=1+1,a b", "x==1+1,c"])
    assert bare.tree.separates(["=1+1", "a b"])
    assert named.name == "x" and named.tree.separates(["=1+1", "c"])


def test_a_hypothesis_judges_trees_in_any_order_of_tips(small):
    _, hypotheses = as_hypotheses(small, ["a,f", "((a,g),(b,c));", "a,b"])
    tree = catcore.parse_tree("((g,(f,a)),(e,c),(d,b));")
    assert [each.allows(tree) for each in hypotheses] == [True, True, False]


def test_each_search_honours_its_constraint(small):
    given = {"clade": ["a", "g", "c"], "partial": "((a,f),(b,g));", "full": FULL}
    result = catcore.test_topologies(small, given, replicates=100, seed=1)
    _, hypotheses = as_hypotheses(small, given)
    assert result.trees["clade"].separates(given["clade"])
    assert not result.trees["full"].splits_not_in(catcore.parse_tree(FULL))
    assert all(each.allows(result.trees[each.name]) for each in hypotheses)
    assert not any(each.allows(result.trees["full"]) for each in hypotheses[:2])
    assert all(len(tree.splits()) == 4 for tree in result.trees.values())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([FULL], "at least two"),
        ([FULL, "a,z"], "names 'z'"),
        ([FULL, "a"], "claims nothing"),
        ([FULL, "a,b,c,d,e,f"], "claims nothing"),
        ([FULL, "((a,b),c);"], "claims nothing"),
        ([FULL, "missing.nwk"], "is not a file"),
        (["x=a,b", "x=a,c"], "its own name"),
        ([FULL, 3], "a hypothesis is"),
    ],
)
def test_bad_hypotheses_are_refused(small, given, message):
    with pytest.raises(catcore.InputError, match=message):
        as_hypotheses(small, given)


@pytest.mark.parametrize(
    "text",
    [
        "LG, one = 1-4, 9\r\nWAG+G{0.5,1}, two = 5 - 7\\2, 6,8\r\n\r\n",
        "one = 1-4 9\ntwo=5-8",
        "#nexus\nbegin sets; [x]\n charset one = 1-4 9-.;\n CHARSET 'two'=5-8;\nend;",
        "begin sets; charset one=1-4 9; charset two=5-8; charpartition p=LG+G:one, WAG:two; end;",
        "#NEXUS\nbegin sets; charpartition genes = one:1-4 9, two:5-8; end;",
        "#NEXUS\nbegin mrbayes; charset one=1-4 9; charset two=5-8; charset all=one two;"
        "partition p = 2: one, two; end;",
    ],
)
def test_partition_dialects_give_the_same_genes(saved, text):
    genes = read_partitions(saved(text), 9)
    assert genes.names == ("one", "two") and genes.of_site.tolist() == [0] * 4 + [1] * 4 + [0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("LG, a = 1-5\nLG, b = 5-9", "site 5 is in two genes"),
        ("LG, a = 1-5\nLG, b = 6-10", "line 2: 6-10 is not a range"),
        ("#NEXUS\nbegin sets;\ncharset a=1;\ncharset b = 0-3;", "line 4"),
        ("LG, a = 1-5\nLG, a = 6-9", "two genes named"),
        ("LG, a = 1-x", "not a range"),
        ("LG, a =", "has no sites"),
        ("1-9", "is not like"),
        ("#NEXUS\nbegin data; end;", "no gene"),
    ],
)
def test_bad_partitions_are_refused(saved, text, message):
    with pytest.raises(catcore.InputError, match=message):
        read_partitions(saved(text), 9)


@pytest.mark.parametrize(
    "text",
    [
        "1 3\nSite_Lh -1.5 -2 -3e0\n",
        "# comment\n1 3\n# row 0\n-1.5 -2\n-3",
        "# IQ-TREE\nSite\tLnL\tLnLW_1\r\n1\t-1.5\t-9\r\n2\t-2\t-9\r\n3\t-3\t-9\r\n",
        "site\tlogl\tvar\n2\t-2\t1\n1\t-1.5\t1\n3\t-3\t1\n",
    ],
)
def test_site_likelihood_layouts_give_the_same_row(saved, text):
    assert as_site_likelihoods([saved(text)] * 2)[0].values.tolist() == [[-1.5, -2, -3]]


@pytest.mark.parametrize(
    "text", ["2 3\nA -1 -2 -3\nB -1 -2", "2 2\nA -1 x\nB -1 -2", "2 2\nA -1 -2\nB", "words", "#"]
)
def test_damaged_site_likelihoods_are_refused(saved, text):
    with pytest.raises(catcore.InputError, match=r"input\.txt"):
        as_site_likelihoods(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "Site,0\n1,20\n2,2.5\n",
        "20\n2.5",
        "site;keff\n1;20\n2;2,5\n",
        '"","site","keff"\n"1",1,20\n"2",2,2.5\n',
        "1 20\n2 2.5",
        "site\tkeff\tok\n1\t20\ttrue\n2\t2.5\ttrue",
    ],
)
def test_keff_layouts_give_the_same_values(saved, text):
    assert as_keff(saved(text), "simpson", None).values.tolist() == [[20, 2.5]]


def test_keff_comes_from_profiles_by_either_definition(saved):
    row = [0.5, 0.25, 0.25] + [0] * 17
    path = saved("1 " + " ".join(map(str, row)))
    assert as_keff(path, "simpson", None).values[0] == pytest.approx([8 / 3], abs=1e-4)
    assert as_keff(path, "entropy", None).values[0] == pytest.approx([np.sqrt(8)], abs=1e-4)
