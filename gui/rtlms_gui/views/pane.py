"""Views behind tabs, with the visible one's options beside the tabs."""

from collections.abc import Sequence

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QStackedWidget, QWidget

from rtlms_gui.model.memory import Memory
from rtlms_gui.model.scene import Scene
from rtlms_gui.views.view import View
from rtlms_gui.widgets import column, remember, row, tabs


class Pane(QWidget):
    """A tab, and a control, shows only while it is of use."""

    def __init__(self, name: str, views: Sequence[View], extras: list[QWidget], memory: Memory):
        super().__init__()
        self.views = views
        tips = (f"{view.tip} ({view.key})\n{view.handling}" for view in views)
        self.tabs = tabs(*zip((view.tab for view in views), tips, strict=True))
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setElideMode(Qt.TextElideMode.ElideRight)
        self._stack = QStackedWidget()
        self._controls = dict.fromkeys(each for view in views for each in view.tools)
        for view in views:
            self._stack.addWidget(view)
            for option, control in view.options.items():
                self._controls[control] = None
                remember(memory, f"views/{option}", control)
        header = row(self.tabs, None, *self._controls, *extras, spacing=3)
        self.setLayout(column(header, self._stack, spacing=2))
        self._scene = Scene()
        self.tabs.currentChanged.connect(self._turn)
        remember(memory, f"views/{name}", self.tabs)
        self._turn()

    @property
    def view(self) -> View:
        return self.views[self.tabs.currentIndex()]

    def turn_to(self, view: View) -> None:
        self._show_tab(self.views.index(view), True)
        self.tabs.setCurrentIndex(self.views.index(view))

    def fit(self) -> None:
        for view in self.views:
            view.plots[0].fit()  # the others follow it

    def show_scene(self, scene: Scene) -> None:
        self._scene = scene
        self._offer()
        if self.isVisible():
            self.view.show_scene(scene)

    def _turn(self) -> None:
        self._stack.setCurrentWidget(self.view)
        self._offer()

    def _show_tab(self, index: int, wanted: bool) -> None:
        if wanted != self.tabs.isTabVisible(index):
            self.tabs.setTabVisible(index, wanted)
            self.tabs.setTabText(index, self.views[index].tab)  # only this lays the bar out anew

    def _offer(self) -> None:
        shown = self.view
        for index, view in enumerate(self.views):
            self._show_tab(index, view is shown or view.suits(self._scene))
        own = (*shown.tools, *shown.options.values())
        for control in self._controls:
            control.setVisible(control in own and shown.offers(control, self._scene))
