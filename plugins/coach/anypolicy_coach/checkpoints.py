"""Listing a run's bundles, and the statistics that belong to each."""

import re
from pathlib import Path

from anypolicy.plugin import Checkpoint, CheckpointError, Files, Request
from anypolicy.readers import read_pointer
from anypolicy_coach import layout
from anypolicy_coach.scores import logged_scores

_STEP_NAME = re.compile(layout.STEP_NAME, re.IGNORECASE)
_STATISTICS = re.compile(
    r"(.+?)(\.[^.]+\.[^.]+\.filters\.(?:.*\.)?(?:observation|reward)_filters\..+\.srs)", re.IGNORECASE
)


def list_checkpoints(request: Request) -> list[Checkpoint]:
    files, path = request.files, request.path
    if not path.is_dir() and not layout.names_folder(path) and (prefix := layout.bundle_prefix(files, path)):
        return [Checkpoint(prefix, _number(prefix.name))]
    folders, found = layout.checkpoint_folders(files, path), []
    for folder in folders:
        names = _bundle_names(files, folder)
        steps = {name: int(match[2]) for name in names if (match := _STEP_NAME.fullmatch(name))}
        scores = logged_scores(request, folder, steps) if request.wants_scores else {}
        trial = str(folder.relative_to(path if path.is_dir() else path.parent)) if len(folders) > 1 else ""
        newest = _pointed_at(files, folder, names)
        found += [Checkpoint(folder / n, _number(n), trial, scores.get(n), n == newest) for n in names]
    return found


def statistics_files(files: Files, prefix: Path) -> dict[str, Path]:
    """Each normaliser's file, by what follows the checkpoint's name in its own."""
    saved: dict[str, dict[str, Path]] = {}
    for file in files.match(prefix.parent, _STATISTICS.pattern):
        owner, suffix = _STATISTICS.findall(file.name)[0]
        saved.setdefault(owner.lower(), {})[suffix] = file
    owner = prefix.name.lower()
    if saved and owner not in saved and re.fullmatch(r".*ckpt-\d+", owner):
        # Several workers save weights and statistics on separate clocks, and Coach takes the newest.
        owner = max(saved, key=lambda name: _number(name) or 0)
    own = saved.get(owner, {})
    present = {suffix.lower() for suffix in own}
    for suffix in (suffix for each in saved.values() for suffix in each):
        if ".observation_filters." in suffix.lower() and suffix.lower() not in present:
            raise missing_statistics(prefix.parent / f"{prefix.name}{suffix}")
    return own


def missing_statistics(file: object) -> CheckpointError:
    return CheckpointError(
        f"The observation statistics {file} are missing, and the agent cannot act without them. Copy the "
        "whole checkpoint again or, if training is still writing it, use an earlier one."
    )


def _bundle_names(files: Files, folder: Path) -> list[str]:
    names = (
        re.sub(layout.BUNDLE_FILE, r"\1", file.name, count=1, flags=re.IGNORECASE)
        for file in files.match(folder, layout.BUNDLE_FILE)
    )
    return list({name.lower(): name for name in names}.values())


def _number(name: str) -> int | None:
    match = _STEP_NAME.match(name) or re.search(r"-(\d+)$", name)
    return int(match[1]) if match else None


def _pointed_at(files: Files, folder: Path, names: list[str]) -> str | None:
    """The bundle that TensorFlow's pointer names, or else Coach's, as long as it is still there."""
    marker = files.find(folder, layout.MARKER)
    pointers = [read_pointer(files, folder), files.text(marker).strip() if marker else None]
    return next((name for each in pointers for name in names if each and name.lower() == each.lower()), None)
