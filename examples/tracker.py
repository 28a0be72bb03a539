"""Exports a point tracker that slides a window over a video, as one file for any length.

python examples/tracker.py tracker.onnx
"""

import sys

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import onnxport

WINDOW, STEP = 8, 4


class Tracker(nn.Module):
    """Each query is (frame, x, y), with x and y from -1 to 1. It is followed from its frame on."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Conv2d(3, width, 4, 4), nn.ReLU())
        self.mixer = nn.Conv1d(2 * width, 2, 3, padding=1)

    def look(self, maps: Tensor, points: Tensor) -> Tensor:
        """The features of each frame's map at that frame's points."""
        return F.grid_sample(maps, points[:, None], align_corners=False)[:, :, 0].transpose(1, 2)

    def forward(self, video: Tensor, queries: Tensor) -> Tensor:
        frames = len(video)
        born = queries[:, 0].long()
        tracks = queries[:, 1:].repeat(frames, 1, 1)
        wanted = None
        start = 0
        while start == 0 or start < frames - STEP:
            maps = self.encoder(video[start : start + WINDOW])
            if wanted is None:
                wanted = maps.new_zeros(len(queries), maps.shape[1])
            fresh = (born >= start) & (born < start + WINDOW)
            if fresh.any():
                seen = self.look(maps, tracks[start : start + WINDOW, fresh])
                wanted[fresh] = seen[born[fresh] - start, torch.arange(seen.shape[1])]
            alive = (born < start + WINDOW).nonzero()[:, 0]
            if len(alive) > 0:
                points = tracks[start : start + WINDOW, alive]
                for _ in range(3):
                    seen = self.look(maps, points)
                    both = torch.cat([seen, wanted[alive].expand_as(seen)], -1)
                    points = points + 0.1 * self.mixer(both.permute(1, 2, 0)).permute(2, 0, 1)
                tracks[start : start + WINDOW, alive] = points
                tracks[start + WINDOW :, alive] = points[-1]
            start += STEP
        return tracks


def inputs(frames: int, points: int) -> tuple[Tensor, Tensor]:
    born = torch.randint(0, frames, (points, 1))
    return torch.rand(frames, 3, 32, 48), torch.cat([born, torch.rand(points, 2) * 2 - 1], 1)


def export(model: Tracker, path: str) -> onnxport.Report:
    shapes = {"video": "T,3,H,W", "queries": "N,3"}
    ranges = {"H": (4, 2048), "W": (4, 2048)}
    return onnxport.export(model, inputs(12, 5), path, shapes=shapes, ranges=ranges)


if __name__ == "__main__":
    print(export(Tracker().eval(), sys.argv[1]))
