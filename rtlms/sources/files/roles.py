"""Which channels of which file are the reference, the microphones and the processed signal."""

from collections.abc import Mapping
from dataclasses import replace

from rtlms.errors import UsageError
from rtlms.sources.files.reader import AudioReader
from rtlms.sources.files.selection import Selection


def choose_channels(files: Mapping[str, AudioReader], selection: Selection) -> Selection:
    """Name every role's channels. Those that the user has not named are the ones left over.

    `files` has each role's file. A role that has none of its own is in the microphones'.
    """
    for role, reader in files.items():
        for channel in getattr(selection, f"{role}_channels") or ():
            if not 1 <= channel <= reader.channels:
                raise UsageError(
                    f"{reader.path} has no channel {channel}.\n"
                    f"Its channels are numbered from 1 to {reader.channels}."
                )
    reference, mic, output = files["reference"], files["mic"], files["processed"]
    references, mics = selection.reference_channels, selection.mic_channels
    processed = selection.processed_channels
    if reference is mic and mic.channels == 1:
        raise UsageError(
            f"{mic.path} has 1 channel, but replay needs a reference and a microphone.\n"
            "Give two files: rtlms replay REFERENCE MIC"
        )
    taken = (processed or ()) if output is mic else ()
    if reference is mic:
        references = references or _others(mic, taken + (mics or ()))[:1]
        taken += references
    else:
        references = references or _others(reference, ())
    mics = mics or _others(mic, taken)
    if not (references and mics) or len({*taken, *mics}) < len(taken + mics):
        third = bool(processed) and output is mic
        raise UsageError(
            f"The reference{', the processed signal' * third} and the microphones each need "
            f"channels of their own in {mic.path}.\nShare its {mic.channels} between "
            f"--reference-channels{', --processed-channels' * third} and --mic-channels."
        )
    if output is not mic:
        processed = processed or _others(output, ())[: len(mics)]
    return replace(
        selection, reference_channels=references, mic_channels=mics, processed_channels=processed
    )


def _others(reader: AudioReader, taken: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(channel for channel in range(1, reader.channels + 1) if channel not in taken)
