import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.cli.options import ChannelFlags, DeviceFlags, FilterFlags, GateFlags, parse_size
from rtlms.errors import UsageError
from rtlms.settings import Settings
from rtlms.snapshot import Finding
from rtlms.sources.channels import parse_channels
from rtlms.worker.replay import replay
from tests.scripted import SETTINGS, Scripted


@pytest.mark.parametrize("text", ["1,2,3,7", " 1, 2, 3, 7,", "1 2 3 7", "1-3,7", "1 - 3, 07"])
def test_channels_are_read_as_people_type_them(text):
    assert parse_channels(text) == (1, 2, 3, 7)


@pytest.mark.parametrize("text", ["", "0", "0,1", "-1", "left", "3-1", "1,1", "1.5", "1-99999999"])
def test_what_is_no_list_of_channels_is_refused(text):
    with pytest.raises(UsageError):
        parse_channels(text)


def test_sizes_take_decimal_and_binary_units():
    texts = ["500MB", "1.5g", "2 GiB", " 7000000 "]
    assert list(map(parse_size, texts)) == [500_000_000, 1_500_000_000, 2**31, 7_000_000]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("0123456789,.- eGiB²٣", max_size=12), st.sampled_from([parse_channels, parse_size]))
def test_any_text_gives_numbers_or_a_message_that_quotes_it(text, parse):
    try:
        outcome = parse(text)
    except UsageError as error:
        outcome = str(error)
    assert text in outcome if isinstance(outcome, str) else isinstance(outcome, int | tuple)


def test_the_room_preset_picks_probe_and_tail_and_yields_to_explicit_options():
    room = FilterFlags(preset="room")
    assert room.settings().tail_ms == 1000
    assert DeviceFlags().setup(ChannelFlags(), room).probe == "pink"
    assert FilterFlags(preset="room", tail_ms=3000).settings().tail_ms == 3000
    assert DeviceFlags(probe="white").setup(ChannelFlags(), room).probe == "white"


def test_options_lie_over_stored_settings_and_another_algorithm_drops_their_parameters():
    stored = Settings("nlms", tail_ms=80, parameters={"mu": 0.2})
    assert FilterFlags().settings(stored) == stored
    assert FilterFlags(param=["mu = 0.5"]).settings(stored).parameters == {"mu": 0.5}
    assert FilterFlags(algorithm="grza").settings(stored) == Settings("grza", tail_ms=80)


@pytest.mark.parametrize(
    ("erle", "delay", "span", "misses"),
    [
        (20, 100, [-100, 100], 0),
        (19.99, 5, None, 1),
        (30, -101, None, 1),
        (30, 60, [60, 460], 1),
        (30, 60, [-101, 60], 1),
        (None, None, None, 2),
    ],
)
def test_the_gate_holds_for_every_microphone_all_along_and_unknown_misses(
    erle, delay, span, misses
):
    mics = [
        {"mic": 1, "erle_db": 40, "delay_ms": 1, "delay_range_ms": [1, 1]},
        {"mic": 2, "erle_db": erle, "delay_ms": delay, "delay_range_ms": span},
    ]
    summary = {"mics": mics, "findings": []}
    assert len(GateFlags(min_erle=20, max_delay_ms=100).misses(summary)) == misses
    assert not GateFlags().misses(summary)


@pytest.mark.parametrize("text", ["drfit", "drift,", "Drift"])
def test_an_unknown_code_is_refused_with_the_list(text):
    with pytest.raises(UsageError, match=r"Choose from audio_pruned, .*, xrun"):
        GateFlags(fail_on=[text])


def test_a_finding_fails_the_gate_long_after_its_source_has_dropped_it(tmp_path):
    def tell(*findings):
        return lambda: setattr(source, "findings", findings)

    lost = Finding("device_lost", "It is back.", active=False)
    source = Scripted(2, {1000: tell(lost), 2000: tell()})
    summary = replay(source, tmp_path / "run", SETTINGS)
    [miss] = GateFlags(fail_on=["too_slow, device_lost", "device_lost"]).misses(summary)
    assert "--fail-on device_lost" in miss
