"""The real bot in a simulated Discord, seen through a browser. It needs the extra `demo`."""

from parlour.discord.demo.world import Demo, open_demo

__all__ = ["Demo", "open_demo"]
