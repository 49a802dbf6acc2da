import pytest
from fuzzing import READERS, read_or_refuse
from hypothesis import given, settings
from hypothesis import strategies as st

from catcore.errors import InputError
from catcore.io.partitions import read_partitions

SYNTAX = st.text("()[]{},:;=#>*'\"\\-.019eA \t\n\x0c\xa0²٣", max_size=6)
EDITS = st.tuples(st.integers(0, 999), st.integers(0, 9), SYNTAX | st.text(max_size=4))


def test_a_gene_without_sites_is_refused(tmp_path):
    (tmp_path / "genes").write_text("#nexus\nbegin sets; charset a =; end;")
    with pytest.raises(InputError, match="line 2: gene 'a' has no sites"):
        read_partitions(tmp_path / "genes", 12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", READERS)
@settings(max_examples=150)
@given(data=st.data(), edits=st.lists(EDITS, min_size=1, max_size=4))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, kind, data, edits):
    text = data.draw(st.sampled_from(READERS[kind][1]))
    for position, dropped, inserted in edits:
        position %= len(text) + 1
        text = text[:position] + inserted + text[position + dropped :]
    read_or_refuse(kind, text.encode(), tmp_path_factory.getbasetemp() / "damaged")
