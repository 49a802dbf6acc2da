"""Reading and writing each kind of file, at one size and at ten times that size."""

import gzip
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from bench import Bench, print_header, print_row
from simulated import ladder_newick

import catcore
from catcore.io import writers
from catcore.io.partitions import read_partitions
from catcore.io.site_values import read_keff, read_site_log_likelihoods

#: A title, the file's text, and what reads it.
_Case = tuple[str, Iterable[str], Callable[[Path], object]]


def files(_: Bench) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (dict(_timings(Path(folder, str(scale)), scale)) for scale in (1, 10))
    print_header("At the larger size", "A tenth: s", "Whole: s")
    for title in large:
        print_row(title, f"{small[title]:.2f}", f"{large[title]:.2f}")


def _timings(folder: Path, scale: int) -> Iterator[tuple[str, float]]:
    (folder / "genes").mkdir(parents=True)
    random, sites, path = np.random.default_rng(scale), 40_000 * scale, folder / "file"
    names = [f"taxon_{tip}" for tip in range(100)]
    alignment = catcore.Alignment(names, random.integers(24, size=(100, sites), dtype=np.uint8))
    profiles = catcore.Profiles(random.dirichlet(np.full(20, 0.3), sites), "paml")
    for title, text, read in _cases(alignment, profiles, 10_000 * scale):
        with path.open("w") as file:
            written = _seconds(file.writelines, text)
        if not isinstance(text, list):
            yield f"Writing {title}", written
        yield f"Reading {title}", _seconds(read, path)
    path.write_bytes(gzip.compress("".join(writers.format_fasta(alignment)).encode(), 1))
    yield "Reading that FASTA, gzipped", _seconds(catcore.read_alignment, path)
    for gene, codes in enumerate(np.hsplit(alignment.codes, 100 * scale)):
        text = "".join(writers.format_fasta(catcore.Alignment(names, codes)))
        (folder / "genes" / f"{gene}.fasta").write_text(text)
    yield "Reading it as 1,000 gene files", _seconds(catcore.read_alignment, folder / "genes")


def _cases(alignment: catcore.Alignment, profiles: catcore.Profiles, tips: int) -> Iterator[_Case]:
    rows, sites, read = alignment.sequences(), alignment.sites, catcore.read_alignment
    yield "a ladder of 100,000 tips", [ladder_newick(tips, 1)], catcore.read_tree
    yield "400,000 profiles", writers.format_sitefreq(profiles), catcore.read_profiles
    keff = catcore.keff(profiles)
    table = writers.format_table({"site": np.arange(1, sites + 1), "keff": keff})
    yield "a table of 400,000 Keff", table, read_keff
    sitelh = writers.format_sitelh([-keff, -keff])
    yield "2 x 400,000 site log-likelihoods", sitelh, read_site_log_likelihoods
    genes = [f"LG, g{start} = {start + 1}-{start + 100}\n" for start in range(0, sites, 100)]
    yield "4,000 gene boundaries", genes, lambda path: read_partitions(path, sites)
    yield "FASTA, 100 x 400,000 (40 MB)", writers.format_fasta(alignment), read
    starts = range(0, sites, 60)
    wrapped = [
        f">{name}\n" + "".join(f"{row[at : at + 60]}\n" for at in starts)
        for name, row in rows.items()
    ]
    yield "it wrapped", wrapped, read
    header = f"100 {sites}\n"
    yield "it as PHYLIP", [header, *(f"{name} {row}\n" for name, row in rows.items())], read
    sequential = [header, *(text[1:].replace("\n", " ", 1) for text in wrapped)]
    yield "it as wrapped PHYLIP", sequential, read
    blocks = [f"{name} {row[at : at + 60]}\n" for at in starts for name, row in rows.items()]
    bare = [line.partition(" ")[2] for line in blocks[100:]]
    yield "it as interleaved PHYLIP", [header, *blocks[:100], *bare], read
    header = f"#NEXUS\nbegin data; dimensions ntax=100 nchar={sites}; format interleave; matrix\n"
    yield "it as interleaved NEXUS", [header, *blocks, ";end;"], read
    yield "it as Clustal", ["CLUSTAL\n", *blocks], read


def _seconds(function: Callable[..., object], argument: object) -> float:
    started = time.process_time()
    function(argument)
    return time.process_time() - started
