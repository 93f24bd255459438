"""Views behind tabs, with the visible one's options beside the tabs."""

from PyQt5.QtWidgets import QStackedWidget, QWidget

from rtlms_gui.model.memory import Memory
from rtlms_gui.views.view import ZOOM_HELP, View
from rtlms_gui.widgets import column, remember, row, tabs


class Pane(QWidget):
    def __init__(self, name: str, views: list[View], extras: list[QWidget], memory: Memory) -> None:
        super().__init__()
        self.views = views
        self.tabs = tabs(*((view.title, f"{view.tip}\n{ZOOM_HELP}") for view in views))
        self._stack = QStackedWidget()
        header = row(self.tabs, None, *extras)
        for view in views:
            self._stack.addWidget(view)
            for option, control in view.options.items():
                header.addWidget(control)
                remember(memory, f"views/{option}", control)
        self.setLayout(column(header, self._stack, spacing=2))
        self.tabs.currentChanged.connect(self._turn)
        remember(memory, f"views/{name}", self.tabs)
        self._turn()

    @property
    def view(self) -> View:
        return self.views[self.tabs.currentIndex()]

    def turn_to(self, view: View) -> None:
        self.tabs.setCurrentIndex(self.views.index(view))

    def fit(self) -> None:
        for view in self.views:
            view.plots[0].fit()  # the others follow it

    def _turn(self) -> None:
        self._stack.setCurrentWidget(self.view)
        for view in self.views:
            for control in view.options.values():
                control.setVisible(view is self.view)
