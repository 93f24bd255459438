"""Works the window by keys, clicks and drops, and makes a recording whose truth is known."""

import re

import numpy as np
import soundfile
from PyQt5.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PyQt5.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QMouseEvent
from PyQt5.QtTest import QTest
from PyQt5.QtWidgets import QApplication, QFileDialog, QLabel, QLineEdit, QWidget

from rtlms.sources.simulated.synthetic import convolve, speech

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


class Recording:
    """Noise through two sparse paths. Half-way, the first microphone moves by 5 ms."""

    SAMPLERATE = 16_000
    DURATION_S, MOVE_S = 12, 6
    TALK_S = (9.5, 11)
    #: The direct sound of the first microphone before and after its move, and of the second.
    BEFORE_MS, AFTER_MS, SECOND_MS = 50, 55, 52
    DIRECT, REFLECTION, REFLECTION_AFTER_MS = 0.5, -0.2, 10

    def __init__(self, folder):
        rate, rng = self.SAMPLERATE, np.random.default_rng(0)
        played = (0.1 * rng.standard_normal(self.DURATION_S * rate)).astype(np.float32)
        before, after, second = (
            convolve(played, self.path(ms))
            for ms in (self.BEFORE_MS, self.AFTER_MS, self.SECOND_MS)
        )
        moved = np.where(np.arange(len(played)) < self.MOVE_S * rate, before, after)
        heard = np.column_stack([moved, second]) + rng.normal(0, 5e-4, (len(played), 2))
        start, end = (round(time_s * rate) for time_s in self.TALK_S)
        heard[start:end, 0] += speech(rate, 2, seed=1)[: end - start]
        self.heard = heard.astype(np.float32)
        self.reference, self.mic = folder / "take_ref.wav", folder / "take_mic.wav"
        soundfile.write(self.reference, played, rate, "FLOAT")
        soundfile.write(self.mic, self.heard, rate, "FLOAT")

    def path(self, direct_ms):
        taps = np.zeros(self.SAMPLERATE // 10, np.float32)
        taps[direct_ms * self.SAMPLERATE // 1000] = self.DIRECT
        taps[(direct_ms + self.REFLECTION_AFTER_MS) * self.SAMPLERATE // 1000] = self.REFLECTION
        return taps


class User:
    def __init__(self, qtbot, controller):
        self.qtbot, self.controller, self.engine = qtbot, controller, controller.engine
        self.window = window = controller.window
        self.views, self.sources, self.filter = window.views, window.sources, window.filter

    def until(self, condition, seconds=40):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=1000 * seconds)

    def press(self, keys):
        self.controller.refresh()
        QTest.keySequence(self.window, QKeySequence(keys))
        self.controller.refresh()

    def click(self, button):
        assert button.isVisible()
        self.qtbot.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))

    def tab(self, bar, title):
        index = [bar.tabText(index) for index in range(bar.count())].index(title)
        self.qtbot.mouseClick(bar, LEFT, pos=bar.tabRect(index).center())

    def choose(self, box, text):
        assert box.isVisible()
        assert box.isEnabled()
        self.until(lambda: box.findText(text) >= 0)
        box.setCurrentText(text)
        self.controller.refresh()

    def pick(self, box, text):
        """Choose as from the open list, which some entries wait for."""
        self.choose(box, text)
        box.activated.emit(box.currentIndex())

    def type(self, field, text):
        field.selectAll()
        self.qtbot.keyClick(field, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(QPoint(600, 300), Qt.DropAction.CopyAction, data, LEFT, PLAIN)
            QApplication.sendEvent(self.window, event)
            assert event.isAccepted()

    def answer_dialog(self, *paths):
        [dialog] = [each for each in self.window.findChildren(QFileDialog) if each.isVisible()]
        dialog.setDirectory(str(paths[0].parent))
        names = [f'"{path.name}"' for path in paths] if paths[1:] else [paths[0].name]
        dialog.findChild(QLineEdit, "fileNameEdit").setText(" ".join(names))
        dialog.accept()
        self.window.activateWindow()
        self.until(self.window.isActiveWindow)

    def point(self, plot, x, held=Qt.MouseButton.NoButton, keys=PLAIN):
        """Move the pointer to x, and return where in the plot that is."""
        place = plot.widget.mapFromScene(plot.box.mapViewToScene(QPointF(x, np.mean(plot.y_span))))
        viewport, no_button = plot.widget.viewport(), Qt.MouseButton.NoButton
        self.qtbot.wait(20)  # pyqtgraph drops moves that follow each other closely
        move = QMouseEvent(
            QEvent.Type.MouseMove, place, viewport.mapToGlobal(place), no_button, held, keys
        )
        QApplication.sendEvent(viewport, move)
        return place

    def click_plot(self, plot, x):
        self.qtbot.mouseClick(plot.widget.viewport(), LEFT, pos=self.point(plot, x))

    def read_at(self, view, x, plot=0):
        """The numbers of the cursor's read-out at x."""
        self.point(view.plots[plot], x)
        return numbers(view.cursor_text.text())

    def read_all(self, view, x):
        """The numbers in the cursor's table at x, by the curve's name."""
        self.point(view.plots[0], x)
        assert view.table.isVisible()
        return {each.name: numbers(" ".join(each.values)) for each in view.table.readings}

    def drag(self, plot, *xs, keys=PLAIN):
        """Press at the first x and move through the others, which it yields. Then let go."""
        viewport, place = plot.widget.viewport(), self.point(plot, xs[0])
        QTest.mousePress(viewport, LEFT, keys, place)
        for x in xs[1:]:
            place = self.point(plot, x, LEFT, keys)
            self.controller.refresh()
            yield x
        QTest.mouseRelease(viewport, LEFT, keys, place)

    def trace(self, name):
        """A stored trace's controls."""
        [row] = [each for each in self.window.side.traces.rows.values() if each.name.text() == name]
        return row

    def analysed(self):
        """Wait until every trace on view has been analysed as it now is."""
        self.controller.refresh()
        scene = lambda: self.window.scene  # noqa: E731
        self.until(
            lambda: [a.trace.key for a in scene().analysed] == [t.key for t in scene().overlaid]
        )
        self.qtbot.wait(150)

    def start_demo(self):
        self.click(self.window.welcome.demo)
        self.wait_for_erle(20)

    def wait_for_end(self):
        self.until(lambda: not self.engine.opening)
        assert not self.message
        self.until(lambda: self.engine.worker.finished)
        self.engine.worker.raise_error()
        self.settle()

    def settle(self):
        """Wait until the analysis and the read-outs are those of the trace on view."""
        self.controller.refresh()
        scene = lambda: self.window.scene  # noqa: E731
        self.until(lambda: scene().analysis and scene().analysis.trace.key == scene().chosen.key)
        self.qtbot.wait(250)

    def wait_for_erle(self, at_least_db):
        self.until(lambda: self.reads("erle") is not None and self.reads("erle") >= at_least_db)

    def wait_seconds(self, seconds):
        """Wait by the stream's clock, which a busy machine slows down."""
        self.until(lambda: not self.engine.opening and self.snapshot)
        end = self.snapshot.frames + seconds * self.snapshot.samplerate
        self.until(lambda: self.snapshot.frames >= end)

    def reads(self, name):
        """A large read-out's number, or None for its dash."""
        value = getattr(self.window.readouts, name).value
        return float(value.text()) if value.isEnabled() else None

    @property
    def snapshot(self):
        return self.engine.worker and self.engine.worker.snapshot

    @property
    def findings(self):
        entries = self.window.side.findings.findChild(QWidget, "list").findChildren(QLabel)
        return "\n".join(each.text() for each in entries)

    @property
    def message(self):
        return self.window.banner.text.text() if self.window.banner.isVisible() else ""


def numbers(text):
    return [float(each) for each in re.findall(r"[-+]?[0-9][0-9.e-]*", text)]


def marks(plot):
    return {mark.text: mark for mark in plot.marks.items}


def drawn(plot, colour):
    """The x and y of every line that a plot has in this colour."""
    return [(each.x, each.y) for each in plot.drawn if each.colour == colour]
