"""`rtlms devices`."""

from json import dumps
from typing import Annotated

from typer import Option

from rtlms.cli.shell import printable


def command(
    json: Annotated[bool, Option("--json", help="Print a JSON line for each device.")] = False,
) -> None:
    """List the sound devices."""
    from rtlms.sources.device.devices import list_devices

    devices = list_devices()
    if json:
        for device in devices:
            print(dumps(vars(device)))
        return
    if not devices:
        print(
            "No sound device was found.\nConnect one, or try the simulated room: rtlms log --demo"
        )
        return
    print(f"{'#':>3}  {'in':>3}  {'out':>3}  {'rate':>6}  name")
    for each in devices:
        roles = ["input"] * each.default_input + ["output"] * each.default_output
        default = f", default {' and '.join(roles)}" if roles else ""
        print(
            f"{each.index:3}  {each.inputs:3}  {each.outputs:3}  {each.samplerate:6}  "
            + printable(f"{each.name} ({each.host_api}{default})")
        )
