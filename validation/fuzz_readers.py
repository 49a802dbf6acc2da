"""Fuzzes the readers, guided by coverage. It needs `pip install atheris`.

Arguments go to libFuzzer, as in `python validation/fuzz_readers.py -runs=300000`.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "inputs"))
with atheris.instrument_imports(include=["catcore"]):
    from fuzzing import READERS, read_or_refuse

KINDS = list(READERS)


def main() -> None:
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as name:
        corpus, scratch = Path(name, "corpus"), Path(name, "file")
        corpus.mkdir()
        for index, (_, texts) in enumerate(READERS.values()):
            for number, text in enumerate(texts):
                (corpus / f"{index}-{number}").write_bytes(bytes([index]) + text.encode())

        def attempt(data: bytes) -> None:
            """The first byte chooses the reader."""
            if data:
                read_or_refuse(KINDS[data[0] % len(KINDS)], data[1:], scratch)

        atheris.Setup([*sys.argv, str(corpus), "-max_len=1500", "-timeout=5"], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
