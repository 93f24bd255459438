import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtlms.cli.options import ChannelFlags, DeviceFlags, FilterFlags, GateFlags, parse_size
from rtlms.errors import UsageError
from rtlms.settings import Settings
from rtlms.sources.channels import parse_channels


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
    ("erle", "delay", "misses"), [(20, 100, 0), (19.99, 5, 1), (30, -101, 1), (None, None, 2)]
)
def test_the_gate_holds_for_every_microphone_and_unknown_misses(erle, delay, misses):
    mics = [
        {"mic": 1, "erle_db": 40, "delay_ms": 1},
        {"mic": 2, "erle_db": erle, "delay_ms": delay},
    ]
    assert len(GateFlags(min_erle=20, max_delay_ms=100).misses({"mics": mics})) == misses
    assert not GateFlags().misses({"mics": mics})
