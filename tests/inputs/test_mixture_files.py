import numpy as np
import pytest

from catcore import InputError, parse_model, read_mixture
from catcore.arguments import as_mixture
from catcore.data.alphabet import ALPHABETICAL_ORDER, PAML_ORDER

PROFILES = np.random.default_rng(1).dirichlet(np.ones(20), 2)
A, B = (" ".join(map(str, row)) for row in PROFILES)


def nexus(*lines):
    defined = f"frequency a = {A};\nFREQUENCY b=[a comment]\n{B};\n"
    return f"#nexus\nbegin models;\n{defined}{';'.join(lines)};\nend;\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "My+Own.txt").write_text(text)
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        f"20 {' '.join(PAML_ORDER)}\n2\n1 {A}\n3 {B}\n",
        f"{' '.join(PAML_ORDER)}\r\n\r\n2\r\n0.25 {A}\r\n0.75 {B}",
        nexus("model m = POISSON+G+FMIX{a:1:0.25, B:1:0.75}"),
        nexus("frequency free = FMIX{a,b}", "frequency m = FMIX{a:1.0:0.25,b:1.0:0.75}"),
    ],
)
def test_every_layout_gives_one_mixture(saved, text):
    model = parse_model(f"lg+{saved(text)}+g4")
    assert model.name == "LG+My+Own.txt+G4"
    np.testing.assert_allclose(model.components.profiles, PROFILES)
    np.testing.assert_allclose(model.components.weights, [0.25, 0.75])


def test_a_file_says_what_is_fitted(saved):
    path = saved(nexus("frequency x = FMIX{a,b}", "model y = LG+FMIX{empirical,b}+G"))
    assert parse_model(f"LG+{path}:x").name == "LG+My+Own.txt:x+MWOPT"
    assert parse_model(f"LG+{path}:Y").name == "LG+My+Own.txt:Y+F"
    with pytest.raises(InputError, match="FILE:NAME"):
        read_mixture(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"1 {A}", "the 20 amino acids"),
        (f"20 {' '.join(ALPHABETICAL_ORDER)}\n3\n1 {A}\n3 {B}\n", "announces 3"),
        (f"20 {' '.join(ALPHABETICAL_ORDER)}\n1\n{A} 3\n", "sum to 1"),
        (f"20 {' '.join(ALPHABETICAL_ORDER)}\n1\n{A}\n", "line 3"),
        (nexus("model m = MIX{LG,WAG}"), "no mixture of profiles"),
        (nexus("frequency m = FMIX{a,c}"), "no `frequency` defines"),
        (nexus("frequency m = FMIX{a:1:1,b:2:1}"), "rates of their own"),
        (nexus("frequency m = FMIX{a:1:1,b:1:-1}"), "weights"),
        (nexus("frequency c = 0.5 0.5", "frequency m = FMIX{a,c}"), "line 6"),
    ],
)
def test_bad_mixtures_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_mixture(saved(text))


def test_published_mixtures(shared_data):
    assert [as_mixture(f"c{size}").components for size in (10, 60)] == [10, 60]
    files = sorted((shared_data / "udm").glob("*0064*"))
    first, second = map(read_mixture, files)
    np.testing.assert_allclose(first.profiles, second.profiles)
    np.testing.assert_allclose(first.weights, second.weights)
