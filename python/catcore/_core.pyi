import numpy as np
from numpy.typing import NDArray

__version__: str

# Run time

def simd_levels() -> list[str]: ...
def set_simd_level(name: str) -> None: ...
def available_threads() -> int: ...
def gamma_rates(shape: float, categories: int) -> NDArray[np.float64]: ...

# Maximum likelihood

# Text

def parse_rows(
    text: str, first_line: int, columns: int
) -> tuple[NDArray[np.float64], list[int]]: ...

# The CAT sampler
