"""A video of the episodes, streamed to ffmpeg."""

from dataclasses import replace
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from anypolicy.envs.making import EnvSource
from anypolicy.errors import UsageError, require
from anypolicy.running.episodes import Episode, Moment

_ENCODINGS: dict[str, dict[str, Any]] = {
    ".mp4": {"macro_block_size": 2},
    ".gif": {
        "codec": "gif",
        "pix_fmt_out": "pal8",
        "macro_block_size": 1,
        # A palette for each frame keeps the colours true without holding the frames in memory.
        "output_params": ["-vf", "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"],
    },
}
_FASTEST_GIF = 50  # browsers slow down anything faster


def rendering(source: EnvSource) -> EnvSource:
    """The same environment, made so that it draws frames."""
    takes_mode = source.is_id or (
        not source.is_instance and "render_mode" in signature(source.origin).parameters
    )
    return replace(source, kwargs={**source.kwargs, "render_mode": "rgb_array"}) if takes_mode else source


class Video:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _ENCODINGS:
            raise UsageError(
                f"A video is an .mp4 or a .gif file, not {path.suffix or 'one without a suffix'}."
            )
        require("imageio_ffmpeg", "video", "Writing a video")
        self.path = path
        self.writer: Any = None

    def __enter__(self) -> "Video":
        return self

    def __exit__(self, *_: object) -> None:
        if self.writer is not None:
            self.writer.close()

    def on_step(self, moment: Moment) -> None:
        try:
            frame: Any = moment.env.render() if moment.env.render_mode == "rgb_array" else None
        except Exception as error:
            raise UsageError(f"The environment could not draw a frame: {error}") from error
        if np.ndim(frame) != 3:
            raise UsageError(
                'For a video, make the environment with render_mode="rgb_array", or pass its id.'
            )
        if self.writer is None:
            rate, suffix = moment.env.metadata.get("render_fps") or 30, self.path.suffix.lower()
            self.writer = import_module("imageio_ffmpeg").write_frames(
                str(self.path),
                (frame.shape[1], frame.shape[0]),
                fps=min(rate, _FASTEST_GIF) if suffix == ".gif" else rate,
                ffmpeg_log_level="error",
                **_ENCODINGS[suffix],
            )
            self.writer.send(None)
        self.writer.send(np.ascontiguousarray(frame[..., :3], np.uint8))

    def on_episode(self, episode: Episode) -> None:
        pass
