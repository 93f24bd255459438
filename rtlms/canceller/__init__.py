"""An echo canceller for applications: frames in, frames out."""

from rtlms.canceller.echo_canceller import EchoCanceller

__all__ = ["EchoCanceller"]
