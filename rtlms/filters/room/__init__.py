"""Room VP-GRZA, the default filter. docs/algorithms.md derives it."""

from rtlms.filters.room.filter import RoomVPGRZA
from rtlms.filters.room.learner import Certainty

__all__ = ["Certainty", "RoomVPGRZA"]
