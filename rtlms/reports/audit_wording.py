"""The audit of the user's canceller in words. Each function takes what `summary.json` holds."""

import math
from collections.abc import Mapping
from typing import Any

from rtlms.reports.wording import SILENT_DB, clock, counted, has_echo, without_talker

CAUSE_WORDS = {
    "start": "the start",
    "delay_jump": "a delay jump",
    "path_moved": "a moved path",
    "clipping": "clipping",
    "double_talk": "double talk",
    "drift": "drift",
}
#: From here on the output is silent, and the figure is that of rounding.
_ALL_DB = 100.0
#: An echo with less than this share of the residual cannot be told from the noise in it.
_LEAST_SHARE = 0.1


def echo_left_db(mic: Mapping[str, Any]) -> float | None:
    """Its level without the noise, behind the user's canceller or else behind our filter.

    It is minus infinity where there is no echo, and None where it could not be measured.
    """
    audit = mic.get("processed")
    if audit and audit["echo_db"] is not None:
        return float(audit["echo_db"])
    if not has_echo(mic):
        return -math.inf
    if audit or mic["erle_db"] is None:
        return None
    share = max(1 - without_talker(mic["shares"]).get("noise", 0.0), _LEAST_SHARE)
    return float(mic["echo_db"] - mic["erle_db"] + 10 * math.log10(share))


def removed_text(db: float) -> str:
    return f"over {_ALL_DB:g} dB" if db > _ALL_DB else f"{db:z.1f} dB"


def span_text(stretch: Mapping[str, Any]) -> str:
    return f"{clock(stretch['start_s'], 1)} to {clock(stretch['end_s'], 1)}"


def causes_text(leak: Mapping[str, Any]) -> str:
    return ", ".join(CAUSE_WORDS.get(cause, cause) for cause in leak["causes"])


def leak_text(leak: Mapping[str, Any]) -> str:
    causes = f", with {causes_text(leak)}" * bool(leak["causes"])
    removed = f"{leak['erle_db']:.0f} dB" if leak["erle_db"] >= 1 else "nothing"
    return f"{span_text(leak)}, {removed} removed{causes}"


def audit_texts(audit: Mapping[str, Any]) -> dict[str, str]:
    """By label. A figure that is withheld has its reason."""
    withheld = {key: f"withheld. {reason}" for key, reason in audit["withheld"].items()}
    if len(withheld) == 4 and len(set(withheld.values())) == 1:
        return {"Echo removed (ERLE)": withheld["erle_db"]}
    texts = {"Echo removed (ERLE)": withheld.get("erle_db", "unknown")}
    if audit["erle_db"] is not None:
        ours, left_db = audit["linear_erle_db"], audit["echo_db"]
        texts["Echo removed (ERLE)"] = removed_text(audit["erle_db"]) + (
            "" if ours is None else f", where rtlms's linear filter removes {ours:z.1f} dB"
        )
        texts["Converged in"] = "never"
        if audit["converged_s"] is not None:
            texts["Converged in"] = f"{audit['converged_s']:z.1f} s"
        if audit["converged_s"] and (after_db := audit["converged_erle_db"]) is not None:
            texts["Converged in"] += f", and removes {removed_text(after_db)} from then on"
        texts["Echo left"] = f"{left_db:z.1f} dBFS" if left_db > SILENT_DB else "none"
    texts["Leaks"] = stretches_text(audit["leak_count"], audit["leak_s"], "leak")
    if audit["leaks"] and (between_db := audit["between_leaks_erle_db"]) is not None:
        texts["Leaks"] += f"; at other times it removes {removed_text(between_db)}"
    texts["Talker loss"] = withheld.get("talker_loss_db", "unknown")
    if (loss_db := audit["talker_loss_db"]) is not None:
        mode = ": half-duplex" * audit["half_duplex"]
        texts["Talker loss"] = f"{removed_text(loss_db)} in double talk{mode}"
    if loss_db is not None or audit["cut_count"]:
        texts["Words cut"] = stretches_text(audit["cut_count"], audit["cut_s"], "cut")
    texts["Latency"] = withheld.get("latency_ms", "unknown")
    if audit["latency_ms"] is not None:
        drift = f", drifting by {audit['drift_ppm']:+z.0f} ppm" if audit["drift_ppm"] else ""
        texts["Latency"] = f"{audit['latency_ms']:z.1f} ms{drift}"
    gain_db = audit["gain_db"]
    texts["Gain"] = "not shown, so taken as 0 dB" if gain_db is None else f"{gain_db:+z.1f} dB"
    return texts


def stretches_text(count: int, seconds: float, noun: str) -> str:
    return f"{counted(count, noun)}, {seconds:.1f} s" if count else "none"
