"""A protein alignment, as one byte for each residue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore.data.alphabet import (
    ALLOWED_STATES,
    CODE_TABLE,
    INVALID,
    LETTERS,
    STATES,
    UNKNOWN,
    floor_and_normalise,
)
from catcore.data.genes import Genes
from catcore.data.names import duplicates, find_names, listed
from catcore.data.provenance import Source, digest
from catcore.errors import InputError

MIN_TAXA = 3
MAX_TAXA = 100_000
MAX_SITES = 50_000_000
_CELLS_PER_PIECE = 2**16


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """`codes` has a row for each taxon. `catcore.data.alphabet.LETTERS` decodes it."""

    names: tuple[str, ...]
    codes: NDArray[np.uint8]
    source: Source | None = None
    #: Whole FASTA header lines, where the names are only their first words.
    headers: tuple[str, ...] = ()
    #: The gene of each site, if a folder of genes was concatenated.
    genes: Genes | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        codes = np.asarray(self.codes)
        if codes.ndim != 2 or len(codes) != len(self.names) or codes.dtype.kind not in "iu":
            raise InputError("an alignment needs one row of integer codes for each name")
        check_size(*codes.shape)
        if codes.min() < 0 or codes.max() > UNKNOWN:
            raise InputError(f"residue codes must be from 0 to {UNKNOWN}")
        if twice := duplicates(self.names):
            raise InputError(f"repeated taxon names: {listed(twice)}")
        if not all(isinstance(name, str) and name for name in self.names):
            raise InputError("each taxon needs a name, as text")
        object.__setattr__(self, "codes", np.ascontiguousarray(codes, dtype=np.uint8))

    @classmethod
    def from_sequences(cls, sequences: Mapping[str, str]) -> "Alignment":
        """Builds an alignment from `{name: sequence}`."""
        rows = [encode(name, str(sequence)) for name, sequence in sequences.items()]
        for name, row in zip(sequences, rows, strict=True):
            if len(row) != len(rows[0]):
                raise InputError(
                    f"taxon {name!r} has {len(row):,} sites, but {next(iter(sequences))!r} has "
                    f"{len(rows[0]):,}; aligned sequences have one length"
                )
        return cls(tuple(sequences), np.array(rows, dtype=np.uint8, ndmin=2)[: len(rows)])

    @property
    def taxa(self) -> int:
        return len(self.names)

    @property
    def sites(self) -> int:
        return int(self.codes.shape[1])

    def subset(self, rows: ArrayLike | None = None, sites: ArrayLike | None = None) -> "Alignment":
        """Some of the rows and columns, given as indices from 0 or as masks."""
        kept = np.arange(self.taxa) if rows is None else np.arange(self.taxa)[np.asarray(rows)]
        codes = self.codes[kept] if sites is None else self.codes[kept][:, np.asarray(sites)]
        return Alignment(tuple(self.names[row] for row in kept), codes)

    def sequences(self) -> dict[str, str]:
        """`{name: sequence}`, with `-` for every gap or unknown residue."""
        letters = LETTERS.encode().ljust(256)
        return {
            name: row.tobytes().translate(letters).decode()
            for name, row in zip(self.names, self.codes, strict=True)
        }

    def code_counts(self) -> NDArray[np.int64]:
        """How often each code occurs."""
        return count_codes(self.codes)

    def empirical_frequencies(self) -> NDArray[np.float64]:
        """The frequencies of +F. As in IQ-TREE, eight EM steps share out the unknown cells."""
        counts = self.code_counts()
        frequencies = np.full(STATES, 1 / STATES)
        for _ in range(8):
            shares = ALLOWED_STATES * frequencies
            shares /= np.maximum(shares.sum(axis=1, keepdims=True), np.finfo(float).tiny)
            frequencies = (counts[:, None] * shares).sum(axis=0) / counts.sum()
        return floor_and_normalise(frequencies)

    def named_like(self, names: Sequence[str]) -> "Alignment":
        """Takes whole FASTA headers as names if `names`, from a tree, spells them out."""
        if not self.headers or None not in find_names(names, self.names):
            return self
        if None in find_names(names, self.headers):
            return self
        return replace(self, names=self.headers, headers=())

    def digest(self) -> str:
        return digest(self.names, self.codes)

    def __repr__(self) -> str:
        return f"Alignment({self.taxa} taxa, {self.sites} sites)"


def count_codes(codes: NDArray[np.uint8]) -> NDArray[np.int64]:
    # In pieces, because bincount widens its input to eight bytes a cell.
    cells, counts = codes.ravel(), np.zeros(len(LETTERS), dtype=np.int64)
    for start in range(0, len(cells), _CELLS_PER_PIECE):
        counts += np.bincount(cells[start : start + _CELLS_PER_PIECE], minlength=len(LETTERS))
    return counts


def require_protein(codes: NDArray[np.uint8]) -> None:
    counts = dict(zip(LETTERS[:STATES], count_codes(codes).tolist(), strict=False))

    def share(letters: str) -> float:
        return float(sum(counts[letter] for letter in letters) / max(1, sum(counts.values())))

    # E, F, I, L, P and Q are a third of a protein, and no code for a nucleotide.
    bases = sum(counts[letter] > 0 for letter in "ACGT")
    if bases >= 3 and share("ACGTN") >= 0.9 and share("EFILPQ") < 0.005:
        raise InputError("these are nucleotide sequences, and catcore needs amino acids")


def check_size(taxa: int, sites: int, fewest_taxa: int = MIN_TAXA) -> None:
    """One gene of several may have fewer taxa than a tree needs."""
    if taxa < fewest_taxa:
        raise InputError(f"too few taxa: {taxa}, where a tree needs at least {MIN_TAXA}")
    if sites == 0:
        raise InputError("the alignment has no sites")
    if taxa > MAX_TAXA or sites > MAX_SITES:
        raise InputError(
            f"{taxa:,} taxa and {sites:,} sites are past the limit of "
            f"{MAX_TAXA:,} taxa and {MAX_SITES:,} sites"
        )


class ResidueError(InputError):
    """A character is no residue. `site` counts from 0."""

    site = 0


def encode(name: str, sequence: str) -> NDArray[np.uint8]:
    """The codes of one taxon's sequence."""
    if sequence.isascii():
        codes = sequence.encode().translate(CODE_TABLE)
        if INVALID not in codes:
            return np.frombuffer(codes, dtype=np.uint8)
    site = min(
        sequence.index(letter)
        for letter in set(sequence)
        if not letter.isascii() or CODE_TABLE[ord(letter)] == INVALID
    )
    error = ResidueError(
        f"taxon {name!r} has {sequence[site]!r} at site {site + 1}, which is not an amino acid"
    )
    error.site = site
    raise error
