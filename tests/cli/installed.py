"""Runs the installed command as an operator would, against the wire rig."""

import asyncio
import shutil
import sysconfig

from tests.rig.stage import Stage

PARLOUR = shutil.which("parlour", path=sysconfig.get_path("scripts"))
CONFIG = {"defaults": {"model": "rig-model"}, "models": {"helper": {"agent_file": "agents/helper.txt"}}}
FILES = {"config.json": CONFIG, "agents/helper.txt": "Be brief."}


def staged(files=FILES):
    return Stage([PARLOUR], files, quick=True, rate_limits=False)


async def finished(stage, *arguments, **environment):
    """The exit status and the output of a command that ends by itself."""
    command = await stage.spawn(arguments, environment, shards=0)
    async with asyncio.timeout(60):
        return await command.process.wait(), command.output
