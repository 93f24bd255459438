"""Time the published filters beside their Python peers and a plain C loop, in one run.

    python benchmarks/filters.py            blocks of 1,024 frames and of one, by filter length
    python benchmarks/filters.py --shapes   odd lengths and groups, other blocks, more channels

Times are the best of several repeats, in microseconds a frame. The peers get their regressors ready
made where they take them so, and the fastest of the three counts. To go without AVX-512, set
NUMBA_CPU_NAME=x86-64-v3 and NUMBA_CPU_FEATURES= (empty), and pass --march x86-64-v3.
The peers' BLAS uses threads for long filters, which can slow it: try OPENBLAS_NUM_THREADS=1 too.
"""

import argparse
import ctypes
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import padasip
import pyroomacoustics
from numpy.lib.stride_tricks import sliding_window_view

from rtlms.filters import GRZA
from rtlms.filters.catalogue import BUILT_IN
from rtlms.filters.registry import build_filter, is_published

NAMES = [name for name in BUILT_IN if is_published(name)]
#: (taps, group size, block, microphones, references)
SHAPES = [
    (35, 5, 1024, 1, 1),
    (1001, 7, 1024, 1, 1),
    (4097, 2, 1024, 1, 1),
    (4097, 3, 1024, 1, 1),
    (4097, 33, 1024, 1, 1),
    (4097, 1000, 1024, 1, 1),
    (12289, 97, 1024, 1, 1),
    (50001, 5, 1024, 1, 1),
    (50001, 50001, 1024, 1, 1),
    (96000, 32, 1024, 1, 1),
    (4097, 32, 16, 1, 1),
    (4097, 32, 441, 1, 1),
    (4097, 32, 65536, 1, 1),
    (4097, 32, 1024, 2, 1),
    (4097, 32, 1024, 1, 2),
    (12289, 32, 1024, 16, 2),
    (96000, 32, 1024, 16, 1),
    (35, 5, 1, 1, 1),
    (35, 5, 1, 16, 2),
]

#: The baseline: GRZA as one would write it in C. `u` is the reference, newest sample first.
C_SOURCE = """
#include <math.h>
void grza(const float *restrict u, float *restrict error, float *restrict w,
          int frames, int taps, int group, float mu, float rho, float eps) {
    for (int n = 0; n < frames; n++) {
        const float *x = u + frames - 1 - n;
        float y = 0;
        for (int i = 0; i < taps; i++) y += w[i] * x[i];
        float step = mu * (error[n] -= y);
        for (int j = 0; j < taps; j += group) {
            float squares = 0;
            for (int i = j; i < j + group; i++) squares += w[i] * w[i];
            float norm = sqrtf(squares), keep = 1 - rho / (norm * (norm + eps) + 1e-20f);
            for (int i = j; i < j + group; i++) w[i] = keep * w[i] + step * x[i];
        }
    }
}
"""


def best_us(run, frames, seconds):
    """The shortest time a frame, over at least three repeats."""
    times = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times) / frames * 1e6


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def time_ours(name, taps, group, block, mics, references, seconds):
    step = 0.1 / (taps * references)
    offered = {"mu": step, "mu_max": step, "rho": 1e-3 * step, "delta": step, "lam": step}
    adaptive = build_filter(name, {}, offered | {"taps": taps, "group_size": group})
    frames = max(block, 128)
    reference, mic = noise(frames + 1, references)[1:], noise(frames, mics)
    if mics == references == 1:
        reference, mic = reference[:, 0], mic[:, 0]
    blocks = [np.split(signal, range(block, frames, block)) for signal in (reference, mic)]
    return best_us(lambda: list(map(adaptive.process, *blocks)), frames, seconds)


def time_peers(taps, seconds, frames=64):
    """pyroomacoustics' NLMS, then padasip's NLMS and LMS, for one microphone."""
    reference, mic = noise(frames + taps - 1), noise(frames).tolist()
    regressors, samples = list(sliding_window_view(reference, taps)), reference[:frames].tolist()
    runs = [(pyroomacoustics.adaptive.NLMS(taps).update, samples, mic)]
    for kind in padasip.filters.FilterNLMS, padasip.filters.FilterLMS:
        runs.append((kind(taps, mu=0.1 / taps, w="zeros").adapt, mic, regressors))
    return [best_us(lambda run=run: list(map(*run)), frames, seconds) for run in runs]


def compile_c(march):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "grza.so")
        flags = f"-O3 -march={march} -mprefer-vector-width=512 -ffast-math -fPIC -c -x c -"
        objects = library.with_suffix(".o")
        subprocess.run(["cc", *flags.split(), "-o", objects], input=C_SOURCE.encode(), check=True)
        # Linked apart, so that -ffast-math does not change this process's floating-point mode.
        subprocess.run(["cc", "-shared", objects, "-o", library, "-lm"], check=True)
        grza = ctypes.CDLL(str(library)).grza
    floats = np.ctypeslib.ndpointer(np.float32, flags="C")
    grza.argtypes = [floats] * 3 + [ctypes.c_int] * 3 + [ctypes.c_float] * 3
    return grza


def time_c(grza, taps, group, seconds, frames=1024):
    """Check the C loop against GRZA, and time it."""
    reference, mic = noise(2, frames).astype(np.float32)
    settings = taps, group, 0.1 / taps, 1e-6 / taps, 0.1
    past, w = np.r_[reference[::-1], np.zeros(taps, np.float32)], np.zeros(taps, np.float32)
    error = mic.copy()
    grza(past, error, w, frames, *settings)
    np.testing.assert_allclose(error, GRZA(*settings).process(reference, mic), atol=1e-3)
    past = noise(frames + taps).astype(np.float32)
    return best_us(lambda: grza(past, mic.copy(), w, frames, *settings), frames, seconds)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title, *cells):
    print(f"\n{title}\n")
    row(*cells)
    row(*["---"] * len(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--taps", type=int, nargs="+", default=[512, 4096, 8192, 16384, 49152])
    parser.add_argument("--shapes", action="store_true", help="time the odd shapes too")
    parser.add_argument("--seconds", type=float, default=0.1, help="spent on each figure")
    parser.add_argument("--march", default="native", help="the C loop's target")
    options = parser.parse_args()
    seconds, grza = options.seconds, compile_c(options.march)

    peers = "pyroomacoustics NLMS", "padasip NLMS", "padasip LMS", "C loop"
    heading("GRZA in blocks of 1,024, groups of 32, and its lead", "taps", "GRZA", *peers)
    for taps in options.taps:
        ours = time_ours("grza", taps, 32, 1024, 1, 1, seconds)
        others = *time_peers(taps, seconds), time_c(grza, taps - taps % 32, 32, seconds)
        row(taps, f"{ours:.3f}", *(f"{other:.2f} ({other / ours:.1f}x)" for other in others))

    shapes = [(taps, 32, block, 1, 1) for block in (1024, 1) for taps in options.taps]
    columns = "taps", "group", "block", "mics", "references", "peer", *NAMES
    heading("Times as fast as the fastest peer, run once for each microphone", *columns)
    for shape in shapes + SHAPES * options.shapes:
        taps, _, _, mics, references = shape
        peer = mics * min(time_peers(taps * references, seconds))
        leads = (peer / time_ours(name, *shape, seconds) for name in NAMES)
        row(*shape, f"{peer:.1f}", *(f"{lead:.1f}" for lead in leads))


if __name__ == "__main__":
    main()
