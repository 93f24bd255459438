"""The threads that take a source through the identifier, to a listener and to a run folder."""

from rtlms.worker.listener import Listener
from rtlms.worker.thread import Status, Worker

__all__ = ["Listener", "Status", "Worker"]
