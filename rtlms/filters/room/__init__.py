"""Room VP-GRZA, the default filter. docs/algorithms.md derives it."""

from rtlms.filters.room.filter import Certainty, RoomVPGRZA

__all__ = ["Certainty", "RoomVPGRZA"]
