"""Writing files so that none is ever seen half written, or lands where it should not."""

import contextlib
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

PARTIAL = ".partial"

_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^[. ]|[. ]$')
_MAX_NAME_BYTES = 200


@contextlib.contextmanager
def replacing(
    path: Path, mode: str = "wb", *, durable: bool = True, **options: Any
) -> Iterator[IO[Any]]:
    """Opens a file that takes the place of `path` only if the block ends well."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with partial.open(mode, **options) as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with replacing(path, "w") as file:
        file.write(json.dumps(content, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any] | None:
    """A result that can be made again, so a damaged file counts as a missing one."""
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError, ValueError, TypeError:
        return None


def safe_name(text: str) -> str:
    """`text` as one folder name: characters that a path would act on are percent-encoded."""
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", text)
    if len(encoded := os.fsencode(name)) <= _MAX_NAME_BYTES:
        return name
    return f"{name[: _MAX_NAME_BYTES // 4]}-{hashlib.sha256(encoded).hexdigest()[:8]}"
