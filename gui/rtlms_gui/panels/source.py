"""The choice between a device, recordings and the demo, with the controls of each."""

from rtlms_gui.model.memory import Memory
from rtlms_gui.panels.demo import DemoPage
from rtlms_gui.panels.device import DevicePage
from rtlms_gui.panels.files import FilesPage
from rtlms_gui.widgets import Card, choice, form, holder, remember, tabs

#: A page has `opener`, whose result opens its source off the window's thread, and `set_running`.
Page = DevicePage | FilesPage | DemoPage


class SourcePanel(Card):
    def __init__(self, memory: Memory) -> None:
        self.device, self.files, self.demo = DevicePage(memory), FilesPage(memory), DemoPage()
        self.pages: tuple[Page, ...] = (self.device, self.files, self.demo)
        self.tabs = tabs(
            ("Device", "A loudspeaker and microphones, live"),
            ("Files", "Recordings, or a run folder"),
            ("Demo", "A simulated room, which needs no hardware"),
        )
        self.tabs.setExpanding(True)
        self.listen = choice(
            "Play a signal of the chosen microphone on the default output, at real time.\n"
            "Suppressed is what rtlms's own echo canceller would send on.",
            [
                ("Off", None),
                ("Microphone", "mic"),
                ("Residual", "residual"),
                ("Suppressed", "clean"),
            ],
        )
        self._listen_row = holder(form(("Listen", self.listen)))
        super().__init__("Source", self.tabs, *self.pages, self._listen_row)
        self.turn_to(self.demo)
        self.tabs.currentChanged.connect(self._turn)
        remember(memory, "source", self.tabs)
        self._turn()

    @property
    def page(self) -> Page:
        return self.pages[self.tabs.currentIndex()]

    @property
    def replaying(self) -> bool:
        """Whether the source is a stored run."""
        return self.page is self.files and self.files.is_run

    def offer_processed(self, offered: bool) -> None:
        """The processed signal can be listened to while the source has one."""
        index = self.listen.findData("processed")
        if offered and index < 0:
            self.listen.addItem("Processed", "processed")
        elif index >= 0 and not offered:
            if self.listen.currentIndex() == index:
                self.listen.setCurrentIndex(0)
            self.listen.removeItem(index)

    def turn_to(self, page: Page) -> None:
        self.tabs.setCurrentIndex(self.pages.index(page))

    def _turn(self) -> None:
        for page in self.pages:
            page.setVisible(page is self.page)
        # Beside a live microphone, listening would howl.
        self._listen_row.setVisible(self.page is not self.device)
