"""Each heuristic of the default filter and of tracking, and the constants that switch it off."""

NEVER = 1e18


def _off(module, **constants):
    return {f"{module}.{name}": value for name, value in constants.items()}


def _room(module, **constants):
    return _off(f"filters.room.{module}", **constants)


HEURISTICS = {
    "Faint bands learn slowly": _room("misalignment", REGULARISATION=0.0),
    "The noise floor's bias": _room("misalignment", NOISE_BIAS=1.0),
    "`M` follows the error": _room("misalignment", RISE=0.0, FALL=0.0),
    "... by a bounded step": _room("misalignment", MAX_EXCESS=NEVER),
    "... but not under a talker": _room("misalignment", TALKER_OUTLIERS=NEVER),
    "... who is held through pauses": _room("kalman", OUTLIER_FADE=0.0),
    "... unless too faint to matter": _room("kalman", AUDIBLE=1e-9),
    "Bounds on `M`": _room("misalignment", MIN_MISALIGNMENT=0.0, MAX_MISALIGNMENT=NEVER)
    | _room("microphone", CEILING=NEVER),
    "Noise is told from speech": _room("kalman", STATIONARITY=(2.0, 3.0)),
    "Partial update": _room("kalman", PARTIAL_TAPS=NEVER),
    "The first variances decay": _room("covariance", PRIOR_DECAY=0.0),
    "Random walk of the variances": _room("covariance", RANDOM_WALK=0.0),
    "Process noise from correlated updates": _room("process_noise", GAIN=0.0),
    "The attractor": _room("attractor", STRENGTH=0.0),
    "Two-path control": _room("two_path", ALARM_EXCESS=NEVER),
    "... is easier on a failing foreground": _room("two_path", FAILING_LEAD=1.0),
    "... overrates a move": _room("kalman", MOVE_EXCESS=1.0),
    "... raises a move that it underrated": _room("two_path", UNDERRATED_EXCESS=NEVER),
    "Diverged weights are scaled back": _room("microphone", DIVERGED=NEVER),
    "The fast tracking filter": _room("fast_tracking", STEP=0.0),
    "... boosts its nearest taps": _room("fast_tracking", BOOST=0.0),
    "... also sees the reference": _room("fast_tracking", REFERENCE_SHARE=0.0),
    "... is cautious under a talker": _room("fast_tracking", LEAK_CAUTION=0.0),
    "... counts only while it helps": _room("fast_tracking", MIN_GAIN=-NEVER),
    "... leaks": _room("fast_tracking", FADE=1.0),
    "... rests when little is left": _room("fast_tracking", NEGLIGIBLE=0.0),
    "A harmful estimate is turned down": _room("fast_tracking", HARMFUL=NEVER),
    "Data reuse": _off("tracking.steering", REUSES=[]),
    "... counts for half": _room("filter", REUSE_WORTH=1.0),
    "Recentring the window": _off("tracking.steering", SHAPED=NEVER),
    "Following jumps": _off("tracking.path_change", JUMP_TRIES=[]),
    "Learning a move from its start": _off("tracking.path_change", MOVE_SPAN=NEVER),
    "Waiting out a stopped echo": _off("tracking.path_change", STOPPED_SHARE=0.0),
    "The usual fit holds through a misfit": _off("tracking.echo_monitor", MISFIT_RATE=0.2),
    "The usual leak holds, and rings on": _off(
        "tracking.echo_monitor", RAISED_LEAK_RISE=1.1, RINGING=0.0
    ),
    "No learning from clipped samples": _off("tracking.tracker", KNOWN_AGE=NEVER),
    "The search starts again when sound does": _off("tracking.delay_search", LOUDER=1e300),
    "The search favours the voice's band": _off("alignment.delay", CORNERS_HZ=(NEVER, 120.0)),
    "A towering peak needs no margin": _off("alignment.delay", TOWERING=NEVER),
    "A peak must gather over time": _off("alignment.delay", MIN_PIECES=0),
    "A hint that recurs is tried": _off("alignment.delay", HINT_RATIO=NEVER),
    "The drift loop coasts through pauses": _off("alignment.drift", HALF_PRECISION=0.0),
}
