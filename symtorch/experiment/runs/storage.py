"""Checkpoint and policy files: versioned, atomic, checked, and loaded without running code."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from symtorch.experiment.runs.folder import atomic_write

FORMAT_VERSION = 2
CHECKPOINT_FILE = "checkpoint.pt"
POLICY_FILE = "policy.pt"
MSDOS_DIRECTORY = 0x10


def save(path: Path, kind: str, content: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        try:
            torch.save({**content, "format": f"symtorch {kind}", "version": FORMAT_VERSION}, file)
        except RuntimeError as error:
            # torch hides a failed write behind a complaint about its archive.
            raise error.__context__ or error from None


def load(path: Path, kind: str) -> dict[str, Any]:
    """A file's content, whose `version` says which migration it needs."""
    if not path.is_file():
        raise ValueError(f"there is no {kind} at {path}")
    try:
        _check_sums(path)
        # Not memory-mapped, since Windows cannot replace a file that is.
        content = torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError, MemoryError:
        raise
    except Exception:  # Damage to an archive's headers shows as errors of many types.
        if path.suffix.lower() in (".pt2", ".onnx"):
            raise ValueError(
                f"{path} is an exported policy, for torch.export.load or an ONNX runtime: name the "
                "run that it came from"
            ) from None
        raise ValueError(
            f"{path} is cut off, damaged or not a {kind}, and was left as it is: restore a copy, "
            "or delete it to train that seed again"
        ) from None
    if not isinstance(content, dict) or content.pop("format", None) != f"symtorch {kind}":
        raise ValueError(f"{path} is not a symtorch {kind}")
    if (version := content.get("version")) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"{path} has format version {version}: upgrade symtorch to read it")
    return content


def _check_sums(path: Path) -> None:
    """torch writes a CRC for each record, but never reads it, and skips one marked as a folder."""
    with zipfile.ZipFile(path) as archive:
        if archive.testzip() or any(x.external_attr & MSDOS_DIRECTORY for x in archive.infolist()):
            raise zipfile.BadZipFile
