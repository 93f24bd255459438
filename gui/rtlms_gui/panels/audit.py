"""What the user's own canceller does, in a few figures."""

from PyQt5.QtWidgets import QWidget

from rtlms.reports.audit_wording import audit_texts, removed_text, stretches_text
from rtlms.runs.encoding import plain
from rtlms.snapshot import Processed
from rtlms_gui.panels.readouts import FigureRow
from rtlms_gui.widgets import column


class AuditTable(QWidget):
    """Each row's tooltip has the report's whole sentence, or why the figure is withheld."""

    #: By their labels in the report.
    ROWS = ("Echo removed (ERLE)", "Converged in", "Leaks", "Talker loss", "Words cut", "Latency")

    def __init__(self) -> None:
        super().__init__()
        self.rows = {key: FigureRow(key.removesuffix(" (ERLE)")) for key in self.ROWS}
        self.setLayout(column(*self.rows.values(), None, spacing=3))
        self._shown: Processed | None = None

    def show_audit(self, audit: Processed) -> None:
        if audit == self._shown:
            return
        self._shown, sentences = audit, audit_texts(plain(audit))
        measured = audit.erle_db is not None
        never = "never" if measured else None
        texts = (
            None if audit.erle_db is None else removed_text(audit.erle_db),
            never if audit.converged_s is None else f"{audit.converged_s:z.1f} s",
            stretches_text(audit.leak_count, audit.leak_s, "leak") if measured else None,
            None if audit.talker_loss_db is None else removed_text(audit.talker_loss_db),
            sentences.get("Words cut"),
            None if audit.latency_ms is None else f"{audit.latency_ms:z.1f} ms",
        )
        for (key, row), text in zip(self.rows.items(), texts, strict=True):
            row.read(text, f"{key}: {sentences.get(key, 'not measured')}")
