"""Trains the demo's small classifier on shapes that it draws itself, and rewrites the files beside this one.

It needs PyTorch, Pillow and onnxscript, and takes under a minute.
"""

import math
import random
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn

HERE = Path(__file__).parent
SIDE = 32
# The distance of each corner from the centre.
SHAPES = {"circle": [1.0] * 40, "triangle": [1.0] * 3, "square": [1.0] * 4, "star": [1, 0.4] * 5}
# ImageNet's, so that examples/classify.cpp serves this model as it does those from a hub.
MEAN, DEVIATION = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


def draw(shape: str, side: int) -> Image.Image:
    dark, light = ([random.randint(low, low + 110) for _ in "RGB"] for low in (0, 145))
    paper, ink = random.sample([tuple(dark), tuple(light)], 2)
    x, y = (random.uniform(0.42, 0.58) * side for _ in "xy")
    radius, turn = random.uniform(0.25, 0.42) * side, random.uniform(0, math.tau)
    rays = [(radius * length, turn + math.tau * i / len(SHAPES[shape])) for i, length in enumerate(SHAPES[shape])]
    image = Image.new("RGB", (side, side), paper)
    ImageDraw.Draw(image).polygon([(x + r * math.cos(angle), y + r * math.sin(angle)) for r, angle in rays], ink)
    return image


def batch(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    classes = random.choices(range(len(SHAPES)), k=count)
    levels = np.stack([np.asarray(draw(list(SHAPES)[number], SIDE * 3).reduce(3)) for number in classes])
    return torch.tensor((levels - MEAN) / DEVIATION, dtype=torch.float32).permute(0, 3, 1, 2), torch.tensor(classes)


def block(inputs: int, outputs: int, window: int, groups: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, window, padding=window // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]


def main() -> None:
    random.seed(1)
    torch.manual_seed(1)
    layers = [*block(3, 8, 3), nn.MaxPool2d(2), *block(8, 16, 3), nn.MaxPool2d(2)]
    layers += [*block(16, 16, 5, groups=16), *block(16, 32, 1)]
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, len(SHAPES)))
    steps = 800
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    for _ in range(steps):
        images, classes = batch(32)
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images), classes).backward()
        optimiser.step()
        schedule.step()

    images, classes = batch(1000)
    print(f"It is right on {(network.eval()(images).argmax(1) == classes).sum()} of 1000 new images.")
    program = torch.onnx.export(network, (images[:1].contiguous(),), output_names=["scores"], verbose=False)
    # The exporter notes the paths of the source files on each node.
    for node in program.model.graph:
        node.metadata_props.clear()
    program.save(HERE / "shapes.onnx")
    (HERE / "labels.txt").write_text("".join(f"{shape}\n" for shape in SHAPES), encoding="utf-8")
    draw("star", 128).save(HERE / "star.png")


if __name__ == "__main__":
    main()
