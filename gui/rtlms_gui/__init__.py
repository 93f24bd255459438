"""The rtlms window: a view on the identifier's snapshots."""

DEMO_SAMPLERATE = 16_000
