"""Each reader that we wrote, with files to damage. validation/fuzz_readers.py uses them too."""

from contextlib import suppress

from test_alignment_files import FORMS

import catcore
from catcore.io.clades import read_clades
from catcore.io.matrices import read_matrix
from catcore.io.partitions import read_partitions
from catcore.io.site_values import read_keff, read_site_log_likelihoods

ALIGNMENT = catcore.Alignment.from_sequences(dict.fromkeys("abcd", "L"))
ROW = " 0.05" * 20 + "\n"


def read_trees(path):
    for tree in catcore.read_trees(path):
        assert len(tree.unrooted().splits()) == len(tree.splits())
        tree.rooted_on(tree.names[:1]).newick()


READERS = {
    "alignment": (catcore.read_alignment, list(FORMS.values())),
    "trees": (
        read_trees,
        [
            "[&U] (('a b':1,B:2e0[x])95:1,(c:1),d:1):0;(a,b);",
            "#NEXUS\nbegin trees;\ntranslate 1 'a b', 2 B;\ntree 'x=y' = [&U] ((1,2),c,d);\nend;",
        ],
    ),
    "profiles": (
        catcore.read_profiles,
        [f"2{ROW}1{ROW}", f"1 20\n1{ROW}", f"{' '.join('ACDEFGHIKLMNPQRSTVWY')}\n\n1{ROW}"],
    ),
    "matrix": (read_matrix, ["1 " * 190 + f"\n{ROW}note", "A C 1\nA D 2.5\n"]),
    "partitions": (
        lambda path: read_partitions(path, 12),
        [
            "LG{1,2}, one = 1-6\\2, 8\nWAG, two = 9-.\n",
            "#nexus\nbegin sets; charset a = 1-6; charset 'b c' = a 7-.;\n"
            "charpartition p = LG:a, x:7-12; end;",
        ],
    ),
    "site likelihoods": (
        read_site_log_likelihoods,
        ["2 2\nTree1 -1.5 -2\nTree2 -1 -3e0\n", "# note\nSite\tLnL\n1\t-1.5\n2\t-2\n"],
    ),
    "mixture": (
        catcore.read_mixture,
        [
            f"20 {' '.join('ACDEFGHIKLMNPQRSTVWY')}\n2\n0.5{ROW}0.5{ROW}",
            f"#nexus\nbegin models; frequency a ={ROW}; frequency b ={ROW};\n"
            "frequency m = FMIX{a:1:0.4,b:1:0.6,empirical}; end;",
        ],
    ),
    "clades": (
        lambda path: read_clades(path, ALIGNMENT),
        ['taxon;clade\na;X\n"b";X\nc;Y\nd;Y\n', "a\tX\nb\tX\nc\t\n", "((a,b)X,(c,d)Y);"],
    ),
    "keff": (read_keff, ["Site,0\n1,20\n2,2.5\n", "site;keff\n2;1,5\n1;3\n"]),
}


def read_or_refuse(kind, content, path):
    """Anything but a result or an `InputError` is a fault."""
    path.write_bytes(content)
    with suppress(catcore.InputError):
        READERS[kind][0](path)
