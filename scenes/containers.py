"""Files as phones and browsers write them."""

import av

RATE = 48_000


def encode(path, samples, codec, container=None, **options):
    layout = "mono" if samples.shape[1] == 1 else "stereo"
    with path.open("wb") as file, av.open(file, "w", container, options=options) as output:
        track = output.add_stream(codec, RATE, layout=layout)
        track.codec_context.bit_rate = 96_000 * samples.shape[1]
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = RATE, 0
        output.mux([*track.encode(frame), *track.encode(None)])
    return path
