import gzip

import pytest

import catcore
from catcore import InputError
from catcore.shifts import as_clades
from catcore.shifts.inputs import as_groups, usable_clades

NAMES = ["a", "b c", "3", "d,e", "é", "#f", "g"]
ALIGNMENT = catcore.Alignment.from_sequences(dict.fromkeys(NAMES, "ACD"))
EXPECTED = {"One": ("a", "b c", "3"), "Two; too": ("d,e", "é", "#f")}
PAIRS = [(taxon, clade) for clade, taxa in EXPECTED.items() for taxon in taxa]


def rows(form, pairs=PAIRS):
    return "".join(form.format(*pair) for pair in pairs)


def read(tmp_path, text, alignment=ALIGNMENT):
    (path := tmp_path / "clades").write_bytes(text if isinstance(text, bytes) else text.encode())
    return as_clades(path, alignment)


@pytest.mark.parametrize(
    "text",
    [
        rows("{}\t{}\n"),
        "taxon\tclade\n" + rows("{}\t{}\n", PAIRS[::-1]),
        "\ufeffSpecies,Group\r\n" + rows('"{}","{}"\r\n') + ",\r\n",
        "sep=;\nArt;Gruppe;;\n" + rows('{};"{}";;\n') + "g;;;\n;;;\n",
        "# my clades\n\n" + rows(" {} \t\t {} \r"),
        "Clade\tTaxon\n" + rows("{1}\t{0}\n"),
        "id\ttaxon\tphylum\tClade\n" + rows("7\t{}\tx\t{}\n"),
        rows('"{}"  "{}"\n'),
        rows(',"{}","{}"\n') + ",g,\n",
        rows("{}\t{}\n").replace("b c", "b_c").replace("é", "e\u0301") + "a\tOne\ng\n",
        "My clades\t\n\ntaxon\tclade\n" + rows("{}\t{}\n"),
        gzip.compress(rows("{}\t{}\n").encode()),
        "(((a,'b c')99/0.5,3)One,('d,e',(é,#f)1e-3)'Two; too',g)Root;",
    ],
)
def test_every_form_gives_the_same_clades(tmp_path, text):
    clades = read(tmp_path, text)
    assert list(clades.taxa.items()) == list(EXPECTED.items())
    assert clades.digest() == as_clades(EXPECTED, ALIGNMENT).digest()
    assert clades.source.file.endswith("clades")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("typo\tOne\n" + rows("{}\t{}\n", PAIRS[1:]), "'typo'.*Only in the alignment: 'a'"),
        (rows("{}\t{}\n") + "typo\tThree\n", "'typo'"),
        (rows("{}\t{}\n") + "a\tThree\n", "'a' is in two clades"),
        (rows("{}\t{}\n") + "g\tone.\n", "spelt two ways"),
        (rows("{}\t{}\n") + "\tOne\n", "line 7 names no taxon"),
        (rows("{}\t{}\tmore\n"), "line 1 has 3 cells"),
        ("a\nb c\n", "a taxon and its clade"),
        ("((a,3)100,g,é);", "no node of the tree has a name"),
        (rows("{}\t{}\n").encode("utf-16"), "UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=f"clades: .*{message}"):
        read(tmp_path, text)


def test_objects_and_whole_fasta_headers(tmp_path):
    assert as_clades(dict(PAIRS), ALIGNMENT).taxa == EXPECTED
    (path := tmp_path / "a.fasta").write_text(">a one\nAC\n>b two\nAC\n>c three\nAD\n")
    clades = read(tmp_path, "a one,X\nb,X\nc three,Y\n", catcore.read_alignment(path))
    assert clades.taxa == {"X": ("a", "b"), "Y": ("c",)}


def test_small_clades_and_free_taxa_are_named():
    clades, notes = usable_clades(as_clades({**EXPECTED, "Lone": ["g"]}, ALIGNMENT), ALIGNMENT)
    assert clades.taxa == EXPECTED
    assert "left out" in notes[0] and "'Lone'" in notes[0] and "'One'" in notes[1]
    assert usable_clades(clades, ALIGNMENT)[1][-1].endswith("steps: 'g'.")
    with pytest.raises(InputError, match="'Lone: 1'"):
        usable_clades(as_clades({"One": EXPECTED["One"], "Lone": ["g"]}, ALIGNMENT), ALIGNMENT)


def test_groups_are_made_of_clades_and_taxa():
    clades, taxa = as_clades(EXPECTED, ALIGNMENT), (*EXPECTED["One"], "g")
    for given in ("One,g", "One + g", [["One", "g"]]):
        assert as_groups(given, clades, ALIGNMENT) == {"One + g": taxa}
    for given in ("Both=One,g", {"Both": ["One", "g"]}):
        assert as_groups(given, clades, ALIGNMENT) == {"Both": taxa}
    for given, message in [("One,h", "cannot follow 'h'"), ("g", "claims nothing")]:
        with pytest.raises(InputError, match=message):
            as_groups(given, clades, ALIGNMENT)
