"""Times, figures and findings as the terminal, the pages and the window put them.

Imports nothing heavy, so `--help` stays quick.
"""

from collections.abc import Mapping
from typing import Any

COMPILING = "Compiling the filter for this processor. This happens only once."

#: Each figure's key, its name for people, and how its value is written.
FIGURE_WORDS = {
    "polarity": ("polarity", "{:+d}"),
    "erl_db": ("echo return loss", "{:z.1f} dB"),
    "edt_s": ("EDT", "{:.2f} s"),
    "t20_s": ("T20", "{:.2f} s"),
    "t30_s": ("T30", "{:.2f} s"),
    "c50_db": ("C50", "{:z.1f} dB"),
    "c80_db": ("C80", "{:z.1f} dB"),
    "d50": ("D50", "{:.0%}"),
    "drr_db": ("direct to reverberant", "{:z.1f} dB"),
}
#: The causes of what the filter leaves, by their keys in a microphone's `shares`.
SHARE_WORDS = {
    "noise": "noise",
    "talker": "near-end sound",
    "distortion": "distortion",
    "gain_changes": "gain changes",
    "path_changes": "path changes",
    "long_tail": "echo past the tail",
    "unexplained": "unexplained",
}
#: With this much of the echo removed, the path is good to a tenth of its amplitude. With less than
#: the second, the echo is hardly explained.
GOOD_ERLE_DB, FAIR_ERLE_DB = 20.0, 10.0
#: A level under this is below the last bit of 24, so it is called silence and given no number.
SILENT_DB = -150.0


def clock(seconds: float, decimals: int = 0) -> str:
    """A time as 1:05.2, or 2:01:05.2 from an hour on."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    tail = f"{rest:0{3 + decimals if decimals else 2}.{decimals}f}"
    return f"{hours}:{minutes:02}:{tail}" if hours else f"{minutes}:{tail}"


def figure(value: float | None, form: str, unit: str) -> str:
    return "unknown" if value is None else f"{value:{form}} {unit}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def swept_db(mic: Mapping[str, Any]) -> float | None:
    """What the measured path explains of a sweep, which has no ERLE."""
    measured = mic.get("measured")
    return measured["explained_db"] if measured and measured["swept"] else None


def has_echo(mic: Mapping[str, Any]) -> bool:
    """An echo can be known without its delay, as when the reference is a loop."""
    return any(mic[key] is not None for key in ("delay_ms", "erle_db", "echo_db"))


def delay_text(mic: Mapping[str, Any]) -> str:
    """The delay, with its range if it had more than one value."""
    text = figure(mic["delay_ms"], "z.2f", "ms")
    return f"{text} ({span} over the run)" if (span := delay_range_text(mic)) else text


def delay_range_text(mic: Mapping[str, Any]) -> str:
    low, high = (f"{each:z.1f}" for each in mic["delay_range_ms"] or (0, 0))
    return f"{low} to {high} ms" if low != high else ""


def erle_text(mic: Mapping[str, Any]) -> str:
    if mic["erle_db"] is None and has_echo(mic):
        return "withheld"
    return figure(mic["erle_db"], "z.1f", "dB")


def without_talker(shares: Mapping[str, float]) -> dict[str, float]:
    """The shares of what is left besides near-end sound, which is how findings state them."""
    rest = {key: share for key, share in shares.items() if key != "talker"}
    total = sum(rest.values())
    return {key: share / total for key, share in rest.items()} if total > 0 else {}


def shares_text(shares: Mapping[str, float]) -> str:
    """The causes that reach a percent, the largest first, and always what is unexplained."""
    if not (rest := without_talker(shares)):
        return "only near-end sound"
    named = [key for key in rest if key != "unexplained" and rest[key] > 0.005]
    keys = [*sorted(named, key=lambda key: -rest[key]), "unexplained"]
    text = ", ".join(f"{SHARE_WORDS.get(key, key)} {rest.get(key, 0):z.0%}" for key in keys)
    if (talker := shares.get("talker", 0)) > 0.005:
        amount = "over 99%" if talker > 0.99 else f"{talker:.0%}"
        text += f", besides near-end sound ({amount} of the residual)"
    return text


def run_texts(mic: Mapping[str, Any]) -> dict[str, str]:
    """What is known of the whole run besides its delay and its ERLE, by label."""
    texts = {}
    if mic["erle_db"] is None and mic["erle_withheld"] and has_echo(mic):
        texts["Why withheld"] = mic["erle_withheld"]
    if worst := mic["worst"]:
        texts["Worst second"] = f"{worst['erle_db']:z.1f} dB, at {clock(worst['start_s'], 1)}"
    if mic["converged_s"] is not None:
        texts["Converged in"] = f"{mic['converged_s']:z.1f} s"
    if mic["echo_db"] is not None and mic["echo_db"] > SILENT_DB:
        texts["Echo level"] = f"{mic['echo_db']:z.1f} dBFS"
    if len(mic["echoes_ms"]) > 1:
        texts["Separate echoes"] = ", ".join(f"{each:z.2f} ms" for each in mic["echoes_ms"])
    if measured := mic.get("measured"):
        explains = "" if (db := swept_db(mic)) is None else f", and explains {db:z.1f} dB of it"
        texts["Measured path"] = f"rests on {measured['seconds']:.1f} s of echo{explains}"
    if mic["shares"] and has_echo(mic):
        texts["What is left"] = shares_text(mic["shares"])
    return texts


def finding_title(code: str) -> str:
    return code.replace("_", " ").capitalize()


def finding_texts(findings: list[Mapping[str, Any]], mics: int) -> list[str]:
    """Each message once, those that still hold first, with the microphones that it concerns."""
    concerned: dict[tuple[bool, str], list[int]] = {}
    for finding in findings:
        numbers = concerned.setdefault((not finding["active"], finding["message"]), [])
        if finding["mic"] is not None and mics > 1:
            numbers.append(finding["mic"])
    return [
        ("Earlier: " if over else "") + about_mics(message, numbers)
        for (over, message), numbers in sorted(concerned.items(), key=lambda item: item[0][0])
    ]


def about_mics(message: str, numbers: list[int]) -> str:
    if not numbers or (len(numbers) == 1 and f"icrophone {numbers[0]}" in message):
        return message
    return f"Microphone{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}: {message}"


def figure_text(description: Mapping[str, Any], key: str) -> str | None:
    """One of `FIGURE_WORDS` with its unit, or None if it is withheld."""
    if (value := description[key]) is None:
        return None
    if key == "polarity":
        return "normal" if value > 0 else "inverted"
    return FIGURE_WORDS[key][1].format(value)


def reflection_text(reflection: Mapping[str, float]) -> str:
    after_ms, extra_m, level_db = (reflection[key] for key in ("after_ms", "extra_m", "level_db"))
    return f"+{after_ms:.1f} ms ({extra_m:.2f} m, {level_db:z.0f} dB)"


def withheld_texts(description: Mapping[str, Any]) -> list[str]:
    """Each reason once, after the names of the figures that it concerns."""
    names: dict[str, list[str]] = {}
    for key, reason in description["withheld"].items():
        names.setdefault(reason, []).append(FIGURE_WORDS[key][0])
    return [f"{', '.join(concerned)}. {reason}" for reason, concerned in names.items()]


def hz_tick(hz: int) -> str:
    return f"{hz // 1000}k" if hz > 999 else str(hz)


def hz_label(hz: float) -> str:
    return f"{hz / 1000:.3g} kHz" if hz >= 1000 else f"{63 if hz == 62 else hz:g} Hz"


def _distortion_text(rows: list[Mapping[str, Any]]) -> str:
    """The most of each harmonic."""
    texts = []
    for order in ("second", "third"):
        if given := [(row[f"{order}_db"], row["hz"]) for row in rows if row[f"{order}_db"]]:
            level_db, hz = max(given)
            texts.append(f"{order} harmonic up to {level_db:z.0f} dB, at {hz_label(hz)}")
    return "; ".join(texts) or "below the noise" * bool(rows)


def path_lines(description: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Labelled lines for the terminal. There are none if nothing is known of the path."""
    if description["band_hz"] is None:
        return []

    def given(*keys: str) -> list[str]:
        texts = {key: figure_text(description, key) for key in keys}
        return [f"{FIGURE_WORDS[key][0]} {text}" for key, text in texts.items() if text]

    band = "measured from {} to {} Hz".format(*description["band_hz"])
    strongest = sorted(description["reflections"], key=lambda item: -item["level_db"])[:3]
    arrivals = [reflection_text(item) for item in description["reflections"] if item in strongest]
    times = [
        f"{hz_label(octave['hz'])} {octave['t20_s']:.2f} s"
        for octave in description["octaves"]
        if octave["t20_s"]
    ]
    lines = [
        ("Path", ", ".join([*given("polarity", "erl_db"), band])),
        ("Reflections", ", ".join(arrivals)),
        ("Room", ", ".join(given("t20_s", "t30_s", "edt_s", "c50_db", "c80_db", "d50", "drr_db"))),
        ("T20 by octave", ", ".join(times) * (len(times) > 2)),
        ("Distortion", _distortion_text(description["distortion"])),
        *(("Withheld", text) for text in withheld_texts(description)),
    ]
    return [line for line in lines if line[1]]
