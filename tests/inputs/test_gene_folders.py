import gzip
import json

import numpy as np
import pytest

import catcore
from catcore.io.partitions import read_partitions
from catcore.io.writers import format_fasta

ONE = ">a\nMKL\n>b\nMKI\n>c\nMRL\n"


@pytest.fixture
def folder(tmp_path):
    def save(files):
        (tmp_path / "genes").mkdir()
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / "genes" / name).write_bytes(data)
        return tmp_path / "genes"

    return save


def test_genes_are_joined_by_name_whatever_their_format(folder, caplog):
    files = {
        "rpl2.phy.gz": gzip.compress(b"2 2\r\nMus_musculus WF\r\nd WY\r\n"),
        "ef1.fasta": ">a gene 1\nMKL*\n>'Mus musculus'\nMKI*\n>c\nMRL*\n",
        "tub.fasta": ">d\nE\n>a gene 3\nQ\n",
        ".DS_Store": b"\0\xff",
        "notes.pdf": b"%PDF\xff",
        "ef1.fasta.treefile": "(a,b,c);",
    }
    alignment = catcore.read_alignment(folder(files))
    assert alignment.sequences() == {
        "a": "MKL--Q",
        "Mus musculus": "MKIWF-",
        "c": "MRL---",
        "d": "---WYE",
    }
    assert alignment.genes.names == ("ef1", "rpl2", "tub")
    assert alignment.genes.of_site.tolist() == [0, 0, 0, 1, 1, 2]
    assert "'ef1.fasta.treefile', 'notes.pdf'" in caplog.text


@pytest.mark.parametrize("in_one_gene", [True, False])
def test_species_of_one_genus_are_never_merged(folder, in_one_gene):
    others = ">Mus musculus\nM\n>Danio rerio\nM\n"
    first = ">Homo sapiens\nL\n" + ">Homo erectus\n-\n" * in_one_gene
    files = {"1.fa": first + others, "2.fa": ">Homo erectus\nK\n" + others}
    sequences = catcore.read_alignment(folder(files)).sequences()
    assert (sequences["Homo sapiens"], sequences["Homo erectus"]) == ("L-", "-K")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": "none"}, "holds no alignment"),
        ({"1.fa": ONE, "2.fa": ""}, "2.fa: the file is empty"),
        ({"1.fa": ONE, "2.fa": "a\nMKL"}, "2.fa: this does not start like"),
        ({"1.fa": ONE, "2.aln": ">a\nMK\n>b\nM\n>c\nMK"}, "2.aln: line 3: taxon 'b'"),
        ({"1.fa": ONE, "2.fa": ">a\nACGT\n>b\nACGT\n"}, "2.fa: these are nucleotide"),
        ({"1.fa": ONE, "1.fasta": ONE}, "two files of one gene"),
        ({"1.fa": ONE, "1.fa.uniqueseq.phy": ONE}, "two files of one gene"),
        (
            {
                "1.fa": ONE,
                "2.fa": ONE,
                "all.fa": ONE.replace("M", "MKLM", 1)
                .replace("MKI", "MKIMKI")
                .replace("MRL", "MRLMRL"),
            },
            "all.fa is the other genes",
        ),
        ({"1.fa": ONE, "2.fa": ">a|2\nM\n>b|2\nM\n"}, "no other gene has a taxon of 1.fa"),
        ({"1.fa": ONE, "2.fa": ">A\nM\n>b\nM\n"}, "'a', 'A' differ only in case"),
        ({"1.fa": ">a\nM\n>b\nM\n"}, "too few taxa: 2"),
        ({"1.fa": ONE, "run.json": "{}"}, "the results of a run"),
    ],
)
def test_refusals_name_the_file_and_the_cause(folder, files, message):
    with pytest.raises(catcore.InputError, match=message):
        catcore.read_alignment(folder(files))


def test_a_run_on_genes_is_that_of_their_concatenation(folder, small, cli, tmp_path, iqtree):
    whole = catcore.read_alignment(small)
    genes = folder(
        {
            "=first gene.fa": "".join(
                format_fasta(catcore.Alignment(whole.names, whole.codes[:, :100]))
            ),
            "second.fa": "".join(
                format_fasta(catcore.Alignment(whole.names[1:], whole.codes[1:, 100:]))
            ),
        }
    )
    flags = ["--guide", "((a,g),(b,c),(d,(e,f)));", "--sweeps", 20, "--bootstrap", 0, "--seed", 1]
    assert cli("run", genes, *flags, "-o", genes).returncode == 2
    out, again = tmp_path / "out", tmp_path / "again"
    assert cli("run", genes, *flags, "-o", out).returncode == 0
    joined, boundaries = out / "concatenated/alignment.fasta", out / "concatenated/genes.nex"
    assert cli("run", joined, *flags, "-o", again).returncode == 0
    assert (out / "tree.nwk").read_text() == (again / "tree.nwk").read_text()
    assert (out / "concatenated/genes.tsv").read_text().splitlines() == [
        "gene\tfirst\tlast\ttaxa",
        "'=first gene\t1\t100\t7",
        "second\t101\t300\t6",
    ]
    residues = np.count_nonzero(whole.codes[0, :100] != 23)
    taxon = (out / "concatenated/occupancy.tsv").read_text().splitlines()[1]
    assert taxon == f"a\t1\t{residues}\t{residues / 300:.10g}"
    assert np.bincount(read_partitions(boundaries, 300).of_site).tolist() == [100, 200]
    assert json.loads((out / "summary.json").read_text())["inputs"]["alignment"]["file"] == str(
        genes
    )
    assert set(catcore.cca(out, replicates=1000).genes["gene"]) == {"=first gene", "second"}
    iqtree("-s", joined, "-p", boundaries, "-m", "LG", "-te", out / "tree.nwk")
