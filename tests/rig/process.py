"""A running bot: its output, and what it costs."""

import asyncio
import os
import signal
from dataclasses import dataclass
from pathlib import Path


@dataclass
class BotProcess:
    process: asyncio.subprocess.Process
    log: Path

    @property
    def returncode(self) -> int | None:
        return self.process.returncode

    async def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.returncode is None:
            self.process.send_signal(how)
            await self.process.wait()

    async def kill(self) -> None:
        await self.stop(signal.SIGKILL)

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def _proc(self, name: str) -> str:
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def _megabytes(self, figure: str) -> float:
        return int(self._proc("status").partition(figure)[2].split()[0]) / 1024

    @property
    def cpu_seconds(self) -> float:
        user, system = self._proc("stat").rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    @property
    def peak_megabytes(self) -> float:
        return self._megabytes("VmHWM:")

    @property
    def rss_megabytes(self) -> float:
        return self._megabytes("VmRSS:")
