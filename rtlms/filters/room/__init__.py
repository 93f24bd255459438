"""Room VP-GRZA, the default filter. docs/algorithms.md derives it from VP-GRZA.

It is a pre-whitened diagonal Kalman filter with two-path control and a group attractor.
"""

from rtlms.filters.room.filter import RoomVPGRZA

__all__ = ["RoomVPGRZA"]
