"""Array types shared by the whole package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: Real samples, weights or spectra. Audio is float32 unless a docstring says otherwise.
Floats = NDArray[np.floating[Any]]
#: A spectrum, or one in each row.
Spectrum = NDArray[np.complexfloating[Any, Any]]
