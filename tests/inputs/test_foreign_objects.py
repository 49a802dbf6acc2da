import io

import dendropy
import numpy as np
import pytest
from Bio import Align, AlignIO, Phylo, SeqIO

import catcore
from catcore.arguments import as_alignment, as_tree

SEQUENCES = {"a": "MKVLB-", "b": "MKILAE", "c": "MR-LAE", "d": "MRVWAE"}
FASTA = "".join(f">{name}\n{row}\n" for name, row in SEQUENCES.items())
LETTERS = np.array([list(row) for row in SEQUENCES.values()])
NEWICK = "((a:1,b:2)95:0.5,c:3,d:4);"

ALIGNMENTS = {
    "Bio.AlignIO": lambda: AlignIO.read(io.StringIO(FASTA), "fasta"),
    "Bio.Align": lambda: Align.read(io.StringIO(FASTA), "fasta"),
    "Bio.SeqIO": lambda: SeqIO.parse(io.StringIO(FASTA), "fasta"),
    "records by name": lambda: SeqIO.to_dict(SeqIO.parse(io.StringIO(FASTA), "fasta")),
    "DendroPy": lambda: dendropy.ProteinCharacterMatrix.get(data=FASTA, schema="fasta"),
    "pairs": lambda: list(SEQUENCES.items()),
    "arrays by name": lambda: dict(zip(SEQUENCES, LETTERS, strict=True)),
}
TREES = {
    "Biopython": lambda text: Phylo.read(io.StringIO(text), "newick"),
    "a Biopython clade": lambda text: Phylo.read(io.StringIO(text), "newick").root,
    "DendroPy": lambda text: dendropy.Tree.get(data=text, schema="newick"),
}


@pytest.mark.parametrize("kind", ALIGNMENTS)
def test_alignments_are_taken_as_they_are(kind):
    assert as_alignment(ALIGNMENTS[kind]()).sequences() == SEQUENCES


@pytest.mark.parametrize(
    "array",
    [LETTERS, LETTERS.astype("S1"), LETTERS.astype(object), np.array(list(SEQUENCES.values()))],
)
def test_the_rows_of_an_array_are_numbered(array):
    assert as_alignment(array).sequences() == dict(zip("1234", SEQUENCES.values(), strict=True))


@pytest.mark.parametrize("kind", TREES)
def test_trees_are_taken_as_they_are(kind):
    read = TREES[kind]
    assert as_tree(read(NEWICK)).for_taxa("abcd").unrooted().newick() == (
        catcore.parse_tree(NEWICK).unrooted().newick()
    )
    np.testing.assert_array_equal(
        catcore.site_log_likelihoods(ALIGNMENTS["Bio.AlignIO"](), read(NEWICK), "LG"),
        catcore.site_log_likelihoods(SEQUENCES, NEWICK, "LG"),
    )
    trees = [read(NEWICK), read("((a,c),b,d);")]
    assert catcore.test_topologies(SEQUENCES, trees, replicates=1000).best == "tree1"


def test_a_ladder_too_deep_for_recursion():
    clade = Phylo.BaseTree.Clade(name="t0")
    for tip in range(1, 5000):
        clade = Phylo.BaseTree.Clade(clades=[clade, Phylo.BaseTree.Clade(name=f"t{tip}")])
    assert len(as_tree(clade).splits()) == 4997


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((4, 6), dtype=int), "needs letters"),
        (None, "not this NoneType"),
        (list(SEQUENCES.values()), "not this list"),
        ([("a", "MK"), ("b", "MK"), ("a", "MK")], "repeated taxon names: 'a'"),
        ({"a": "MK", "b": "M", "c": "MK"}, "taxon 'b' has 1 sites"),
        (dict.fromkeys("abc", "ACGTTGCA"), "nucleotide"),
        ({}, "too few taxa"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(catcore.InputError, match=message):
        as_alignment(given)
