import platform

from workloads.harness.channel import Channel
from workloads.probe import gpus, processor

if __name__ == "__main__":
    Channel().reply(
        "host",
        system=f"{platform.system()} {platform.release()}",
        architecture=platform.machine(),
        **processor.facts(),
        **gpus.facts(),
    )
