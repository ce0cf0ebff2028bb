"""Writes src/ingle/_sync from src/ingle/_async. With --check, fails if that would change anything."""

import re
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent / "src" / "ingle"
# This is where the two differ, so each has its own.
WRITTEN_BY_HAND = "runtime.py"
HEADER = "# Generated from ../_async/{name} by `check.sh generate`. Do not edit.\n"
REWRITES = [
    (r"\basync (def|for|with)\b", r"\1"),
    (r"\bawait ", ""),
    (r"\bAsyncGenerator\[(.+?), None\]", r"Generator[\1, None, None]"),
    (r"\bAsync(?=[A-Z])", ""),
    (r"\bStopAsyncIteration\b", "StopIteration"),
    (r"\b__a(enter|exit|iter|next)__\b", r"__\1__"),
    (r"\ba(close|closing|iter_bytes|next|read)\b", r"\1"),
]


def ruff(source: str, target: Path, *args: str) -> str:
    command = [sys.executable, "-m", "ruff", *args, "--quiet", "--stdin-filename", str(target)]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def translate(origin: Path, target: Path) -> str:
    source = origin.read_text("utf-8")
    for pattern, replacement in REWRITES:
        source = re.sub(pattern, replacement, source)
    source = ruff(HEADER.format(name=origin.name) + source, target, "check", "--select=I", "--fix")
    return ruff(source, target, "format")


def main() -> None:
    names = {path.name for side in ("_async", "_sync") for path in (PACKAGE / side).glob("*.py")}
    for name in sorted(names - {WRITTEN_BY_HAND}):
        origin, target = PACKAGE / "_async" / name, PACKAGE / "_sync" / name
        wanted = translate(origin, target) if origin.exists() else None
        if wanted == (target.read_text("utf-8") if target.exists() else None):
            continue
        if "--check" in sys.argv:
            sys.exit(f"{target} is stale; run `check.sh generate`")
        if wanted is None:
            target.unlink()
        else:
            target.write_text(wanted, "utf-8")


if __name__ == "__main__":
    main()
