"""A result whose every figure is given, for the tests of what stores and shows one."""

from dataclasses import replace

import numpy as np

from rtlms.runs import load_run
from rtlms.runs.storage import Storage
from rtlms.runs.writer import RunWriter
from rtlms.snapshot import Coefficients, MicState, Snapshot, Stretch
from tests.scripted import RATE, SETTINGS, Scripted

MIC = MicState(
    *(50.0, 46.02, -200.0, -200.0, -200.0, False),
    recent_erle_db=2.9,
    worst=Stretch(2.5, 3.5, 31.04),
    converged_s=0.8,
    echo_db=-26.0,
    delay_range_ms=(50.0, 450.0),
    echoes_ms=(50.0, 3050.0),
    sounding_s={"nobody": 1.0, "echo": 3.0, "near": 0.0, "both": 0.0},
    shares={"noise": 0.2, "talker": 0.0, "distortion": 0.7, "unexplained": 0.1},
)


def two_echoes(findings=(), **figures):
    """Taps of 0.5 at 50 ms and 0.25 at 3050 ms. The filter's present one is -0.1 at 60 ms."""
    path, present = (np.zeros((1, 1, taps), np.float32) for taps in (3 * RATE + 256, 256))
    path[0, 0, [32, 32 + 3 * RATE]] = 0.5, 0.25
    present[0, 0, 112] = -0.1

    def groups(taps):
        return taps.reshape(1, 1, -1, 16).any(axis=3)

    return Snapshot(
        samplerate=RATE,
        frames=4 * RATE,
        settings=SETTINGS,
        path=path,
        ir_offset_samples=368,
        response_error=np.full((1, 129), 1e-6),
        active_groups=groups(path),
        group_size=16,
        drift_ppm=-0.001,
        dropped_frames=0,
        reference_db=(-20.0,),
        reference_peak_db=(-10.0,),
        mics=(replace(MIC, **figures),),
        findings=tuple(findings),
        coefficients=Coefficients(present, 368, groups(present)),
    )


def stored_as(snapshot, folder):
    writer = RunWriter(folder, Scripted(1), SETTINGS, Storage(), capture=False)
    writer.store_result(snapshot, complete=True)
    writer.close()
    return load_run(folder)
