"""The monitor: reads the sensors between each `begin` and `end`. Its argument is a GPU's UUID."""

import json
import os
import sys
from pathlib import Path

from workloads.harness.channel import Channel, folder
from workloads.probe import host_sensors
from workloads.probe.sensors import Window


def _mounted(name: str) -> Path | None:
    return folder(name) if f"WORKER_{name.upper()}" in os.environ else None


def main(gpus: list[str]) -> None:
    channel = Channel()
    sensors = host_sensors.sensors(_mounted("powercap"), unmasked_processors=_mounted("processors"))
    for uuid in gpus:
        from workloads.probe import gpu_sensors

        sensors |= gpu_sensors.sensors(uuid)
    # Starting NVML is slow, so it is done now and not during a timed turn.
    Window(sensors).end()
    channel.reply("ready")
    window = None
    for line in sys.stdin:
        if json.loads(line)["command"] == "begin":
            window = Window(sensors)
            channel.reply("begin")
        elif window:
            channel.reply("end", **window.end())


if __name__ == "__main__":
    main(sys.argv[1:])
