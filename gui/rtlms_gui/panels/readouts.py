"""The figures in numbers: a row of large ones, and a table of what the path says."""

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QWidget

from rtlms.analysis.figure import NO_ECHO, Figure, withheld
from rtlms.reports.wording import SILENT_DB, clock, figure_text, has_echo
from rtlms.snapshot import MicState
from rtlms_gui import theme
from rtlms_gui.model.scene import Scene
from rtlms_gui.model.wording import in_window_terms
from rtlms_gui.widgets import (
    UNKNOWN,
    Card,
    ShortLabel,
    column,
    holder,
    label,
    plain_tip,
    row,
    yielding,
)

UNMEASURED = "None has been gathered, so the path is the filter's own weights."
#: In fewer pixels, five read-outs would lose digits, so one makes way.
WIDTH_FOR_FIVE = 700


class Readout(Card):
    def __init__(self, heading: str, unit: str, tip: str) -> None:
        self._tip = tip
        self.value, self.unit = label(), label(unit, "note")
        self.note = ShortLabel("note", Qt.TextElideMode.ElideRight)
        self.value.setFont(theme.figures(24))
        self.unit.setContentsMargins(0, 0, 0, 3)
        self.unit.setAlignment(Qt.AlignmentFlag.AlignBottom)
        line = holder(row(self.value, self.unit, None, spacing=5))
        yielding(line)
        super().__init__(heading, line, self.note, spacing=0)
        self.body.setContentsMargins(10, 4, 6, 4)
        self.read(None)

    def read(self, text: str | None, note: str = "") -> None:
        """Show a figure, or that it is unknown. The tooltip has all of a note that is cut short."""
        self.value.setText(text or UNKNOWN)
        self.value.setEnabled(text is not None)
        self.unit.setVisible(text is not None)
        self.note.setText(note)
        self.setToolTip(plain_tip(self._tip) + plain_tip(note) * bool(note))


class Readouts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.delay = Readout(
            "Delay", "ms", "The strongest echo's largest tap. It includes the sound card's latency."
        )
        self.erle = Readout(
            "ERLE", "dB", "Echo return loss enhancement: how much quieter the residual is lately."
        )
        self.whole_run = Readout(
            "Run ERLE", "dB", "Over the whole run: every stretch in which the echo sounded alone."
        )
        self.drift = Readout(
            "Drift", "ppm", "How far the two clocks differ. Positive when the delay grows."
        )
        self.decay = Readout(
            "Decay T20", "s", "The time to fall by 60 dB, from the slope between -5 and -25 dB."
        )
        self.processed = Readout(
            "Your ERLE", "dB", "What your own canceller removes where the echo sounds alone."
        )
        layout = row()
        for readout in (
            self.delay,
            self.erle,
            self.whole_run,
            self.drift,
            self.decay,
            self.processed,
        ):
            layout.addWidget(readout, 1)
        self.setLayout(layout)
        self.whole_run.hide()
        self.processed.hide()

    def show_scene(self, scene: Scene) -> None:
        self.whole_run.setVisible(scene.whole_run)
        audit, wide = scene.audit, self.width() >= WIDTH_FOR_FIVE
        self.decay.setVisible(not audit and (wide or not scene.whole_run))
        self.erle.setVisible(wide or not (audit and scene.whole_run))
        self.processed.setVisible(audit is not None)
        if audit:
            note = audit.withheld.get("erle_db") or _compared_note("Ours", audit.linear_erle_db)
            self.processed.read(_erle(audit.erle_db), note)
        if (chosen := scene.chosen) is None:
            for readout in (self.delay, self.erle, self.drift, self.decay):
                readout.read(None)
            return
        snapshot = chosen.snapshot
        mic = snapshot.mics[chosen.mic - 1]
        if mic.delay_ms is None:
            self.delay.read(None, "Cannot be told" if has_echo(vars(mic)) else "No echo found")
        else:
            samples = mic.delay_ms * snapshot.samplerate / 1000
            self.delay.read(f"{mic.delay_ms:z.2f}", f"{samples:z,.0f} samples")

        note = f"Residual {mic.residual_db:z.0f} dBFS" if mic.residual_db > SILENT_DB else "Silence"
        if snapshot.settings.frozen:
            note = "Frozen: not learning"
        run_note = _whole_run_note(mic)
        for compared in (trace for trace in scene.traces if trace.role == "compared"):
            other = compared.snapshot.mics[chosen.mic - 1]
            note = _compared_note(compared.name, other.recent_erle_db)
            run_note = _compared_note(compared.name, other.erle_db)
        self.erle.read(_erle(mic.recent_erle_db), note)
        self.whole_run.read(_erle(mic.erle_db), run_note)

        if (ppm := snapshot.drift_ppm) is None:
            self.drift.read(None, "Not measured")
        else:
            self.drift.read(f"{ppm:+z.1f}", f"{ppm * 0.06:+z.2f} ms a minute")

        t20 = scene.reading.t20_s if scene.reading else Figure(None)
        if t20.value is None:
            self.decay.read(None, in_window_terms(t20.reason or ""))
        else:
            self.decay.read(f"{t20.value:.2f}", "At 500 Hz and 1 kHz")


def _erle(erle_db: float | None) -> str | None:
    return None if erle_db is None else f"{erle_db:z.1f}"


def _compared_note(name: str, erle_db: float | None) -> str:
    return f"{name}: " + (UNKNOWN if erle_db is None else f"{erle_db:z.1f} dB")


def _whole_run_note(mic: MicState) -> str:
    if mic.worst is None:
        return in_window_terms(mic.erle_withheld or "")
    return f"Worst {mic.worst.erle_db:z.0f} dB at {clock(mic.worst.start_s)}"


class FigureRow(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.value = ShortLabel()
        self.value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setLayout(row(label(name), self.value, grows=self.value))

    def read(self, text: str | None, tip: str) -> None:
        self.value.setText(text or UNKNOWN)
        self.value.setEnabled(text is not None)
        self.setToolTip(plain_tip(in_window_terms(tip)))


class PathTable(QWidget):
    """A figure that is withheld shows a dash, and its tooltip says why."""

    ROWS = (
        ("gathered", "Gathered for", "How much echo the measured path rests on."),
        ("polarity", "Polarity", "The sign of the direct sound."),
        ("erl_db", "Echo return loss", "How much quieter the echo is than the reference."),
        ("edt_s", "Early decay time", "The time to fall by 60 dB, from the first 10 dB."),
        ("c50_db", "Clarity C50", "The energy of the first 50 ms against the rest."),
        ("drr_db", "Direct to reverb", "The energy of the direct sound against the rest."),
        ("calibration", "Calibration", "It is taken out of the frequency response."),
        ("truth", "Error to true path", "The energy of the path's error against its own."),
    )

    def __init__(self) -> None:
        super().__init__()
        self.rows = {key: FigureRow(name) for key, name, _ in self.ROWS}
        self.setLayout(column(*self.rows.values(), None, spacing=3))
        self.show_scene(Scene())

    def show_scene(self, scene: Scene) -> None:
        chosen, analysis = scene.chosen, scene.analysis
        error_db = analysis.misalignment_db if analysis else None
        measured = chosen.snapshot.mics[chosen.mic - 1].measured if chosen else None
        calibration = chosen.snapshot.settings.calibration if chosen else None
        others = {
            "gathered": (_duration(measured.seconds), "") if measured else (None, UNMEASURED),
            "calibration": (calibration.name if calibration else None, ""),
            "truth": (None if error_db is None else f"{error_db:.1f} dB", ""),
        }
        for key, _, tip in self.ROWS:
            figure: Figure = getattr(scene.reading, key, withheld(NO_ECHO))
            text, reason = others.get(key) or (figure_text({key: figure.value}, key), figure.reason)
            self.rows[key].read(text, f"{tip} {reason or ''}")
        self.rows["truth"].setVisible(scene.truth is not None)
        self.rows["calibration"].setVisible(calibration is not None)


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else clock(seconds)
