"""Writes src/factweave/_sync from src/factweave/_async. Run it after each change there; a test fails until you do."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import unasync

PACKAGE = Path(__file__).resolve().parent.parent / "src" / "factweave"
HEADER = "# Generated from ../_async by scripts/generate_sync.py. Do not edit.\n"
RENAMED = {
    **{f"Async{name}": name for name in ("Client", "Repeater", "Reply", "Routes", "Space", "Thread")},
    "aclose": "close",
    "aiter_sse": "iter_sse",
    "aread": "read",
}
# Here the module depends on the name, which a swap of tokens cannot express.
IMPORTS = {
    "from asyncio import Lock": "from threading import Lock",
    "from asyncio import sleep": "from time import sleep",
}


def ruff(code: str, path: Path, *command: str) -> str:
    arguments = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", str(path)]
    return subprocess.run(arguments, input=code, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def generate() -> dict[Path, str]:
    """The text of each file of the sync client."""
    sources = sorted((PACKAGE / "_async").glob("*.py"))
    files = {}
    with TemporaryDirectory() as folder:
        unasync.unasync_files(map(str, sources), [unasync.Rule(str(PACKAGE / "_async"), folder, RENAMED)])
        for source in sources:
            lines = (Path(folder) / source.name).read_text("utf-8").splitlines()
            code = HEADER + "".join(f"{IMPORTS.get(line, line)}\n" for line in lines)
            path = PACKAGE / "_sync" / source.name
            files[path] = ruff(ruff(code, path, "check", "--select", "I", "--fix"), path, "format")
    return files


if __name__ == "__main__":
    for path, code in generate().items():
        path.write_text(code, "utf-8", newline="\n")
