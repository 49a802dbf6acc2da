import csv
import io

import numpy as np
import pytest

from catcore.arguments import resolve_model
from catcore.data.alignment import Alignment
from catcore.data.alphabet import ALPHABETICAL_ORDER, PAML_ORDER
from catcore.data.profiles import Profiles, keff
from catcore.errors import InputError
from catcore.io.alignments import read_alignment
from catcore.io.matrices import read_matrix
from catcore.io.models import MATRICES, parse_model
from catcore.io.profiles import read_profiles
from catcore.io.writers import format_paml, format_sitefreq, format_sitelh, format_table

VALUES = np.random.default_rng(1).dirichlet(np.full(20, 0.2), 5000)
ALPHABETICAL = VALUES[:, [PAML_ORDER.index(letter) for letter in ALPHABETICAL_ORDER]]
ROW = " 0.05" * 20 + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(pieces, name="file"):
        (tmp_path / name).write_text("".join(pieces))
        return tmp_path / name

    return save


def rows(values, separator="\t"):
    return [separator.join(map(str, [i, *row])) + "\n" for i, row in enumerate(values.tolist(), 1)]


def test_sitefreq_round_trips(saved):
    again = read_profiles(saved(format_sitefreq(Profiles(VALUES, "paml"))))
    np.testing.assert_allclose(again.values, VALUES, atol=3e-7)


def test_exported_frequencies_are_strictly_between_zero_and_one():
    text = "".join(format_sitefreq(Profiles(np.eye(20), "paml")))
    values = np.loadtxt(io.StringIO(text))[:, 1:]
    assert values.min() == 1e-8 and values.max() < 1


@pytest.mark.parametrize(
    "lines",
    [
        [" ".join(ALPHABETICAL_ORDER), " \n\n", *rows(ALPHABETICAL[:9])],
        ["9 20\n", *rows(ALPHABETICAL[:9])],
        ["site,", ",".join(ALPHABETICAL_ORDER.lower()), "\n", *rows(ALPHABETICAL[:9], ",")],
        ["# note\n\n", *reversed(rows(VALUES[:9], "  "))],
    ],
)
def test_each_layout_gives_paml_order(saved, lines):
    assert read_profiles(saved(lines)).digest() == Profiles(VALUES[:9], "paml").digest()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"1{ROW}3{ROW}", "line 2: site 3 where 2 was expected"),
        (f"0{ROW}1{ROW}", "counting from 1"),
        (f"1{ROW}\n2 0.5 0.5\n", "line 3 has 3 numbers instead of 21"),
        (f"1{ROW}2{ROW.replace('0.05', 'x', 1)}", "line 2: 'x' is not a number"),
        (f"1{ROW}2{ROW.replace('0.05', '5')}", "site 2 .* sum to 1"),
        (f"1{ROW.replace('0.05', 'nan', 1)}", "site 1"),
        (f"1{ROW.replace('0.05 0.05', '-0.1 0.2', 1)}", "not negative"),
        ("# nothing\n", "no profiles"),
    ],
)
def test_bad_profiles_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_profiles(saved(text))


def test_profiles_must_fit_in_length_and_order(shared_data):
    alignment = read_alignment(shared_data / "microsporidia/sample1000.phy")
    right = read_profiles(shared_data / "microsporidia/sample1000-poisson.siteprofiles.gz")
    right.check_fit(alignment)
    Profiles(VALUES[:1000], "paml").check_fit(alignment)
    with pytest.raises(InputError, match="999 profiles do not fit an alignment of 1,000 sites"):
        Profiles(right.values[1:], "paml").check_fit(alignment)
    alphabetical = right.values[:, [PAML_ORDER.index(letter) for letter in ALPHABETICAL_ORDER]]
    for wrong in (Profiles(alphabetical, "paml"), Profiles(right.values, "alphabetical")):
        with pytest.raises(InputError, match="another order"):
            wrong.check_fit(alignment)


def test_keff():
    profiles = [[0.05] * 20, [0.5, 0.25, 0.25] + [0] * 17]
    np.testing.assert_allclose(keff(profiles), [20, 8 / 3], rtol=1e-5)
    np.testing.assert_allclose(keff(profiles, "entropy"), [20, 2**1.5], rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("lg+g+f", "LG+F+G4"),
        ("POISSON + g8{0.80}", "Poisson+G8{0.8}"),
        ("gtr20+G4+cat", "GTR+CAT+G4"),
        ("MTZOA+cat-pmsf", "mtZoa+CAT-PMSF"),
        ("lg+r+i{.25}", "LG+I{0.25}+R4"),
        ("WAG+R2{1,1,1,3}+I", "WAG+I+R2{0.5,0.5,0.5,1.5}"),
        ("c20", "Poisson+C20+G4"),
        ("LG+pmsf+F+c60+R3", "LG+C60+PMSF+F+R3"),
        ("LG+mwopt+C10", "LG+C10+MWOPT+G4"),
    ],
)
def test_model_names_ignore_case_and_order(text, name):
    assert parse_model(text).name == name


@pytest.mark.parametrize(
    "text",
    [
        *("", "LGG", "LG+", "LG+G0", "LG+G99", "LG+G4+G8", "LG+G4{0}", "LG+G4{x}", "x" * 300),
        *("LG+G4+R4", "LG+R1", "LG+R2{1,1}", "LG+I{1}", "LG+I{}", "LG+F{1}", "LG+C70", "LG+PMSF"),
        *("LG+MWOPT", "LG+C10+C20", "LG+C10+CAT"),
    ],
)
def test_bad_models_are_refused(text):
    with pytest.raises(InputError, match="model"):
        parse_model(text)


@pytest.mark.parametrize("name", MATRICES)
def test_matrices_round_trip_through_a_file(saved, name):
    model = parse_model(name)
    path = saved(format_paml(model.exchangeabilities, model.frequencies, "a note"), "my+own.paml")
    again = parse_model(f"{path}+G4")
    assert again.name == "my+own.paml+G4"
    assert np.array_equal(again.exchangeabilities, model.exchangeabilities.T)
    np.testing.assert_allclose(again.frequencies, model.frequencies)


def test_meanrr_and_paml_give_one_matrix(shared_data):
    a, b = (read_matrix(shared_data / f"nematode/gtr-chain1.{end}") for end in ("meanrr", "paml"))
    np.testing.assert_allclose(a.exchangeabilities, b.exchangeabilities, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 " * 189, "190 exchangeabilities"),
        (("1 " * 20 + "\n") * 21, "190 exchangeabilities"),
        ("1\n-1 1", "line 2"),
        ("0 " * 190, "out of reach"),
        ("1 " * 210, "sum to 20"),
        ("A C 1\nC A 1", "line 2"),
    ],
)
def test_bad_matrices_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_matrix(saved(text))


@pytest.mark.parametrize(
    ("model", "profiles", "message"),
    [
        (None, Profiles(VALUES[:2], "paml"), "name the model"),
        ("LG+F", Profiles(VALUES[:2], "paml"), r"leave out \+F"),
        ("LG", VALUES[:2], "amino-acid order"),
        ("LG+CAT-PMSF", None, "needs site profiles"),
        ("LG+C10+PMSF", Profiles(VALUES[:2], "paml"), r"leave out \+C10\+PMSF"),
    ],
)
def test_a_model_is_never_guessed(model, profiles, message):
    alignment = Alignment.from_sequences({"a": "ML", "b": "ML", "c": "ML"})
    with pytest.raises(InputError, match=message):
        resolve_model(alignment, model, profiles)


def test_names_stay_text_in_tables():
    names = ["=1+1", "-x", "@a", "'quoted", 'tab\tand "quote"', "Élan"]
    text = "".join(format_table({"taxon": names, "value": -np.arange(1, 7) / 4}))
    header, *body = csv.reader(io.StringIO(text), delimiter="\t")
    assert (header, body[0]) == (["taxon", "value"], ["'=1+1", "-0.25"])
    assert [row[0].removeprefix("'") for row in body] == names


def test_sitelh_has_iqtrees_layout():
    assert "".join(format_sitelh([-1.5, -2])) == "1 2\nSite_Lh -1.5000000000 -2.0000000000\n"
