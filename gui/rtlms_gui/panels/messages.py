"""What the window says in words: errors, findings, and its greeting."""

from collections.abc import Sequence

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QFrame, QLabel, QPushButton, QToolButton, QWidget

from rtlms.reports.wording import finding_title
from rtlms.snapshot import Finding
from rtlms_gui import theme
from rtlms_gui.icons import icon
from rtlms_gui.model.wording import in_window_terms
from rtlms_gui.widgets import column, holder, label, row, scrolled


class Banner(QFrame):
    """An error above the plots. Unlike a dialog, it leaves the window usable."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.text = label(wrap=True)
        self.text.setMinimumWidth(100)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.dismiss = QToolButton()
        self.dismiss.setIcon(icon("clear"))
        self.dismiss.setToolTip("Dismiss this message")
        self.dismiss.clicked.connect(self.hide)
        layout = row(self.text, self.dismiss)
        layout.setContentsMargins(10, 6, 4, 6)
        self.setLayout(layout)
        self.hide()
        self._urgent: str | None = None

    def say(self, message: str) -> None:
        self.text.setText(in_window_terms(message))
        self.show()

    def watch(self, urgent: str | None) -> None:
        """Say an urgent message once, and take it back when it is over."""
        before, self._urgent = self._urgent, urgent
        if urgent and urgent != before:
            self.say(urgent)
        elif before and not urgent and self.text.text() == in_window_terms(before):
            self.hide()


class Findings(QWidget):
    """The findings that hold now, then in grey those that are over."""

    def __init__(self) -> None:
        super().__init__()
        self._area = scrolled(QWidget())
        self.setLayout(column(self._area))
        self._shown: tuple[Finding, ...] | None = None
        self.show_findings(())

    def show_findings(self, findings: Sequence[Finding]) -> None:
        if tuple(findings) == self._shown:
            return
        self._shown = tuple(findings)
        entries = [_entry(each) for each in sorted(findings, key=lambda each: not each.active)]
        entries = entries or [label("Nothing to report.", "note")]
        content = holder(column(*entries, None, spacing=9))
        content.setObjectName("list")
        self._area.setWidget(content)


def _entry(finding: Finding) -> QWidget:
    title = label(
        finding_title(finding.code)
        + (f" · Mic {finding.mic}" if finding.mic else "")
        + ("" if finding.active else " · over")
    )
    title.setFont(theme.font(12, bold=True))
    title.setStyleSheet(f"color: {theme.WARNING if finding.active else theme.MUTED}")
    message = label(in_window_terms(finding.message), "" if finding.active else "note", wrap=True)
    for each in (title, message):
        each.setMinimumWidth(100)
    return holder(column(title, message, spacing=1))


class Welcome(QFrame):
    """Stands in for the plots until there is something to draw."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("plots")
        logo = QLabel()
        logo.setPixmap(icon("logo", theme.ACCENT).pixmap(44, 44))
        title = label("See the echo path as it is learned")
        title.setFont(theme.font(22))
        about = label(
            "rtlms compares what a loudspeaker plays with what a microphone hears. It learns the "
            "impulse response between them, follows it as the room changes, and shows how much "
            "echo it removes and why the rest remains.",
            wrap=True,
        )
        about.setFont(theme.font(13))
        self.demo = QPushButton("Try the demo")
        self.demo.setObjectName("primary")
        self.files = QPushButton("Open recordings…")
        self.device = QPushButton("Use a sound device")
        offers = {
            self.demo: "A simulated room that makes no sound and needs no hardware. "
            "Move its microphone and watch the filter follow.",
            self.files: "A reference and a microphone file, or one file that holds both. "
            "You can also drop them, or a run folder, on this window.",
            self.device: "A loudspeaker and a microphone. Choose them at the left; "
            "nothing plays until you press Start.",
        }
        rows = []
        for button, words in offers.items():
            button.setFixedSize(150, 34)
            button.setToolTip(words)
            rows.append(row(button, label(words, "note", wrap=True), spacing=14))
        page = holder(column(row(logo, title, None, spacing=12), about, *rows, spacing=16))
        page.setMaximumWidth(560)
        centred = row(None, page, None)
        centred.setStretch(1, 20)
        self.setLayout(column(None, centred, None))
