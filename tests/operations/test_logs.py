import subprocess
import sys

SCRIPT = """
import asyncio, logging, warnings
from parlour.cli import logs

logs.start()
secret = "marma" + "lade"

def fail(text):
    raise ValueError(text)

async def main():
    asyncio.get_running_loop().call_soon(fail, secret)
    await asyncio.sleep(0)

asyncio.run(main())
warnings.warn(secret)
logging.getLogger("openai").setLevel(logging.DEBUG)
logging.getLogger("openai").debug("Request: %s", secret)
logging.getLogger("mcp.client").error(f"Could not parse {secret}")
logging.getLogger("discord.http").warning("%s responded with 429. Retrying in %.2f seconds.", secret, 1.5)
logging.getLogger("discord.http").warning("%d is no number", secret)
logging.getLogger("parlour.turn").info("Turn %s", 7)
"""


def test_no_librarys_record_brings_text_into_the_log():
    log = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stderr
    assert "marmalade" not in log
    for kept in ("ValueError", "in fail", "mcp.client", "Retrying in 1.50 seconds", "Turn 7"):
        assert kept in log
