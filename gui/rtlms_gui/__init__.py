"""The rtlms window: a view on the identifier's snapshots."""
