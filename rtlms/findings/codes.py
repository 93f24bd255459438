"""The codes of all findings. Imports nothing, so any part may use it."""

DEVICE_LOST = "device_lost"
TOO_SLOW = "too_slow"
#: Audio is being lost, or is about to be, so the user is told at once and every time.
URGENT = (DEVICE_LOST, TOO_SLOW)

ALL = (
    *("no_echo", "no_reliable_delay", "reference_silent", "mic_silent", "echo_stopped"),
    *("reference_late", "swapped", "identical_references", "mic_clipping", "bad_samples", "drift"),
    *("dropout", "packet_loss", "double_talk", "path_moved", "second_echo", "tail_too_short"),
    *("noise_limited", "nonlinear", "gain_changes", "diverged", "resampled", "reference_short"),
    *("cut_off", DEVICE_LOST, "xrun", "two_devices", "out_of_step", "probe_mixed", TOO_SLOW),
    *("disk_slow", "replay_needed", "file_held", "audio_pruned", "audio_unstored"),
    *("echo_leak", "talker_cut", "processed_unrelated", "processed_short"),
)
