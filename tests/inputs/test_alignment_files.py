import gzip
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from catcore.data.alignment import Alignment
from catcore.data.alphabet import PAML_ORDER
from catcore.errors import InputError
from catcore.io.alignments import parse_alignment, read_alignment

CLEAN = {"Human": "MKVLAEFGHIWY", "Mouse_1": "MKILAE--HIWY", "007": "MRVLBEFGHZW-"}

FORMS = {
    "fasta": ">Human\nMKVLAEFGHIWY\n>Mouse_1\nMKILAE--HIWY\n>007\nMRVLBEFGHZW-\n",
    "fasta untidy": (
        "\n; made by hand\n>Human a man\nmkvlae\tfghiwy*\n\n> Mouse_1\tOS=Mus\nMKI LAE\n?xHIWY\n"
        ">007\nMRVLBE\nFGHZW-*"
    ),
    "fasta with stops": ">Human\nMKVLAEFGHIWY*\n>Mouse_1\nMKILAE--HIWY*\n>007\nMRVLBEFGHZW-*\n",
    "fasta with a stop column": ">Human\nMKVLAEFGHIWY\n>Mouse_1\nMKILAE--HIWY\n>007\nMRVLBEFGHZW*",
    "phylip relaxed": " 3 12\nHuman MKVLAEFGHIWY\nMouse_1\tMKILAE--HI WY\n007 MRVLBEFGHZW-\n",
    "phylip strict": "3 12\nHuman     MKVLAEFGHIWY\nMouse_1   MKILAE--HIWY\n007       MRVLBEFGHZW-",
    "phylip interleaved": (
        "3 12\nHuman MKVLAEFG\nMouse_1 MKILAE--\n007 MRVLBEFG\n\n   HIWY\n   HIWY\n   HZW-\n"
    ),
    "phylip interleaved with names": (
        "3 12 I\nHuman MKVLAEFG\nMouse_1 MKILAE--\n007 MRVLBEFG\nHuman HIWY\nMouse_1 HIWY\n007 HZW-"
    ),
    "phylip wrapped": "3 12\nHuman MKVLAEFG\nHIWY\nMouse_1 MKILAE--\nHIWY\n007 MRVLBEFG\nHZW-\n",
    "phylip names apart": "3 12\nHuman\nMKVLAEFGHIWY\nMouse_1\nMKILAE--HIWY\n007\nMRVLBEFGHZW-\n",
    "nexus": (
        "#nexus\nbegin data;\ndimensions ntax=3 nchar=12;\nformat datatype=protein;\nmatrix\n"
        "Human MKVLAE\nFGHIWY\nMouse_1 MKILAE--HIWY\n007\nMRVLBEFGHZW-;\nend;\n"
    ),
    "nexus interleaved": """#NEXUS
        [it's a comment; [nested]]
        BEGIN TAXA; DIMENSIONS NTAX = 3; TAXLABELS Human 'Mouse_1' 007; END;
        BEGIN CHARACTERS;
          DIMENSIONS NCHAR=12;
          FORMAT DATATYPE = PROTEIN SYMBOLS="A B" MISSING=0 GAP=- MATCHCHAR=. INTERLEAVE=YES;
          MATRIX [1]
            Human     MKVLAE [6]
            'Mouse_1' ..I...
            007       .R..{ND}.

            Human     FGHIWY
            'Mouse_1' 0-....
            007       ...(QE).{AC}
          ;
        END;
        BEGIN SETS; CHARSET one = 1-6; END;""",
    "clustal": (
        "CLUSTAL W (1.83)\n\nHuman   MKVLAE 6\nMouse_1 MKILAE 6\n007     MRVLBE 6\n        *::* *\n"
        "\nHuman   FGHIWY\nMouse_1 --HIWY\n007     FGHZW-\n          * * \n"
    ),
    "stockholm": (
        "# STOCKHOLM 1.0\n#=GF ID x\nHuman MKVLAE\nMouse_1 MKILAE\n007 MRVLBE\n#=GC RF xxxxxx\n\n"
        "Human FGHIWY\nMouse_1 ..HIWY\n007 FGHZW.\n//\n"
    ),
}

SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "blank lines and spaces": lambda text: text.replace("\n", " \n\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_alignment(tmp_path, form, saved):
    path = tmp_path / "alignment.txt"
    path.write_bytes(SAVED[saved](FORMS[form]))
    alignment = read_alignment(path)
    assert alignment.sequences() == CLEAN
    assert alignment.digest() == Alignment.from_sequences(CLEAN).digest()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("3 4\nHomo sapieMKVL\nPan troglo MKVL\nGorilla   MKVL", ("Homo sapie", "Pan troglo")),
        ("3 4\nHomo sapiens  MKVL\nPan troglodytes\tMKVL\nx  MKVL", ("Homo sapiens",)),
        ("3 4\n'O''Brien 1' MKVL\nÉlan MKVL\n=1+1 MKVL", ("O'Brien 1", "Élan", "=1+1")),
        (">Homo sapiens\nMKVL\n>Homo erectus\nMKVL\n>Pan\nMKVL", ("Homo sapiens", "Homo erectus")),
        (
            "#NEXUS begin data; dimensions nchar=2; matrix\n'a; [b]' MK\nO'Hara ME\nD'Or ML;",
            ("a; [b]", "O'Hara", "D'Or"),
        ),
    ],
)
def test_names_are_opaque_text(text, names):
    assert parse_alignment(text).names[: len(names)] == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("(a,b,c);", "does not start like"),
        (">a\nMKVL\n>b\nMKV\n>c\nMKVL\n", "line 3: taxon 'b' has 3 sites, but others have 4"),
        (">a\nMKVL\n>b\nMKVL\n>a\nMKVL\n", "line 5: the name 'a' is repeated from line 1"),
        (">a\nMKVL\n>b\nMK\n\nV1\n>c\nMKVL\n", "line 6: taxon 'b' has '1' at site 4"),
        (">a\nMKVL\n>b\nMK\u2013L\n>c\nMKVL\n", "line 4: taxon 'b' has '\u2013' at site 3"),
        (">a\nMKVL\n>\nMKVL\n>c\nMKVL\n", "line 3: a sequence has no name"),
        (">a\nMKVL\n>b\nMKVL\n", "too few taxa: 2"),
        (">a\n>b\n>c\n", "no sites"),
        (">a\nacgtacgtnr\n>b\nACGUACGU--\n>c\nACGTACGTAC\n", "nucleotide"),
        (">a\n--\n>b\n??\n>c\nXX\n", "only gaps"),
        ("3 4\na MKVL\nb MKV\nc MKVL\n", "line 3: taxon 'b' has 3 sites, but the header says 4"),
        ("3 5\na MKVL\nb MKVL\nc MKVL\n", "line 2: taxon 'a' has 4 sites, but the header says 5"),
        ("4 4\na MKVL\nb MKVL\nc MKVL\n", "says 4 taxa"),
        ("3 4\na MKVL\nb MKVL\nc MKVL\nd MKVL\n", "says 3 taxa, but the file has 4"),
        ("3 4\na MKVL\nb MKVL\na MKVL\n", "line 4: the name 'a' is repeated"),
        ("3 4\nA MK\nEL\nD MK\nE LM\nF EL\nHI\n3", "line"),
        ("3 4\nA MK\nE L\nD MK\nF L\nH EL\nI K\n", "line"),
        ("3 3\nA M\nE K\nD M\nF L\nH E\nI K\n", "both as interleaved and as sequential"),
        ("3 99999999999\na M\nb M\nc M\n", "past the limit"),
        (FORMS["nexus"].replace("protein", "DNA"), "nucleotide"),
        (FORMS["nexus"].replace("ntax=3", "ntax=4"), "NTAX is 4"),
        (FORMS["nexus"].replace("Mouse_1", "Human"), "line 8: the name 'Human' is repeated"),
        (FORMS["nexus"].replace("matrix", "[matrix"), "line 5: a .comment. is never closed"),
        (FORMS["clustal"].replace("Mouse_1", "Human"), "line 4: the name 'Human' is repeated"),
        (FORMS["stockholm"] * 2, "a second alignment"),
        (FORMS["fasta"].encode("utf-16"), "not UTF-8"),
        (gzip.compress(FORMS["fasta"].encode())[:-9], "cut short"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, message):
    path = tmp_path / "bad.aln"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"bad.aln: .*{message}"):
        read_alignment(path)


def test_a_line_has_no_length_limit():
    row = PAML_ORDER * 80_000
    assert parse_alignment(f"3 {len(row)}\na {row}\nb {row}\nc {row}\n").sites == 1_600_000


def test_empirical_frequencies_share_out_gaps_as_iqtree_does():
    alignment = Alignment.from_sequences({"a": "AAAR-", "b": "AAR--", "c": "AN---"})
    observed = np.array([6, 2, 1] + [0] * 17) / 9
    expected = observed + (6 / 15) ** 8 * (1 / 20 - observed)
    np.testing.assert_allclose(alignment.empirical_frequencies(), expected)


def test_unseen_residues_keep_a_positive_frequency():
    alignment = Alignment.from_sequences({"a": "L", "b": "L", "c": "L"})
    assert alignment.empirical_frequencies().min() == pytest.approx(1e-8)


@st.composite
def alignments(draw):
    name = st.text("ACDKLxyz_019.|", min_size=1, max_size=9)
    names = draw(st.lists(name, min_size=3, max_size=6, unique=True))
    sites = draw(st.integers(0, 40))
    row = st.text(PAML_ORDER + "BZJ-", min_size=sites, max_size=sites)
    return {name: "L" + draw(row) for name in names}


@given(alignments(), st.integers(1, 45), st.booleans(), st.booleans())
def test_phylip_is_read_right_or_called_ambiguous(sequences, width, interleaved, strict):
    sites = len(next(iter(sequences.values())))
    table = [
        [
            ("" if start else name.ljust(10) if strict else name + " ") + row[start : start + width]
            for start in range(0, sites, width)
        ]
        for name, row in sequences.items()
    ]
    blocks = zip(*table, strict=True) if interleaved else table
    text = f"{len(sequences)} {sites}\n" + "".join(line + "\n" for b in blocks for line in b)
    try:
        assert parse_alignment(text).sequences() == sequences
    except InputError as error:
        assert "both as interleaved and as sequential" in str(error)


@settings(max_examples=500)
@given(st.sampled_from(list(FORMS.values())), st.integers(0, 500), st.integers(0, 9), st.text())
@example(FORMS["phylip relaxed"], 1, 0, "9" * 5000)
def test_a_damaged_file_is_read_or_refused(text, position, dropped, inserted):
    position %= len(text)
    with suppress(InputError):
        alignment = parse_alignment(text[:position] + inserted + text[position + dropped :])
        assert alignment.codes.shape == (len(set(alignment.names)), alignment.sites)
