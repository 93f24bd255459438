"""The codes of findings that other parts act on. Imports nothing, so any part may use it."""

DEVICE_LOST = "device_lost"
TOO_SLOW = "too_slow"
#: Audio is being lost, or is about to be, so the user is told at once and every time.
URGENT = (DEVICE_LOST, TOO_SLOW)
