"""Sets Parlour up in .venv, and runs it. It needs nothing but Python.

python start.py         the bot: on Discord if there is a token, and otherwise the demo
python start.py test    the tests; any further arguments go to pytest
python start.py ...     any `parlour` command, such as `check` or `chat`
"""

# Python reads this whole file before it can say that it is too old, so the syntax here stays plain.
import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 11)
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def main(arguments: "list[str]") -> None:
    if sys.version_info < OLDEST_PYTHON:
        found = sys.version.split()[0]
        sys.exit(f"Parlour needs Python 3.11 or newer, and this is {found}. Get one at https://www.python.org.")
    if arguments[:1] == ["test"]:
        install(["test"])
        os.chdir(ROOT)
        hand_over(["-m", "pytest", "-n", "auto", *arguments[1:]])
    else:
        install([])
        command, *extras = ask_parlour(arguments)
        install(extras)
        hand_over(["-P", "-m", "parlour", *(arguments or [command])])


def ask_parlour(arguments: "list[str]") -> "list[str]":
    """The command to run, then the extras that it needs. Only Parlour reads .env, so that the two never disagree."""
    return subprocess.check_output(
        [PYTHON, "-P", "-m", "parlour.cli.required_extras", *arguments[:1]], text=True
    ).splitlines()


def install(extras: "list[str]") -> None:
    """Does nothing if the same was installed before, from the same pyproject.toml in the same place."""
    version = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamps = [VENV / f"installed-{name}" for name in ["parlour", *extras]]
    if PYTHON.exists() and all(stamp.exists() and stamp.read_text() == version for stamp in stamps):
        return
    if not PYTHON.exists() or not succeeds([PYTHON, "-c", "import pip"], quiet=True):
        create_venv()
    wanted = f"[{','.join(extras)}]" if extras else ""
    print(f"Installing parlour{wanted} into {VENV}. It takes a minute or two, and is kept.", file=sys.stderr)
    if not succeeds([PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", f".{wanted}"]):
        sys.exit(f"The installation failed, as pip explains above. To try another Python, first delete {VENV}.")
    succeeds([PYTHON, "-m", "compileall", "-q", ROOT / "bot"], quiet=True)  # as pip does for what it copies
    if not extras:
        print("Where a message names a command such as `parlour check`, type `python start.py check`.", file=sys.stderr)
    for stamp in stamps:
        stamp.write_text(version)


def create_venv() -> None:
    for stamp in VENV.glob("installed-*"):
        stamp.unlink()
    if not succeeds([sys.executable, "-m", "venv", VENV]):
        sys.exit(f"{VENV} could not be made. On Debian and Ubuntu, first run: sudo apt install python3-venv")


def succeeds(command: "list[str | Path]", quiet: bool = False) -> bool:
    output = subprocess.DEVNULL if quiet else sys.stderr  # standard output is kept for the command's own
    return subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=output, stderr=output).returncode == 0


def hand_over(arguments: "list[str]") -> None:
    """Signals and the exit status belong to the new program."""
    command = [str(PYTHON), *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, lambda *_: None)  # Windows has no exec, and sends Ctrl-C to both processes
    sys.exit(subprocess.run(command).returncode)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
