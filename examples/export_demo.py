#!/usr/bin/env python3
"""Export demo.onnx, a tiny image classifier with the clutter of a real export.

Usage: export_demo.py OUT.onnx        (needs requirements/bench.txt)

At opset 20 the exporter would write LayerNormalization and Gelu itself, so the model spells them
out, as many published models do.
"""

import math
import sys

import torch
from torch import Tensor, nn

WIDTH, HEADS, CLASSES = 16, 2, 10


class LayerNorm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.rand(WIDTH) + 0.5)
        self.bias = nn.Parameter(0.1 * torch.randn(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        centered = x - x.mean(-1, keepdim=True)
        return centered / torch.sqrt(centered.pow(2).mean(-1, keepdim=True) + 1e-5) * self.weight + self.bias


def gelu(x: Tensor) -> Tensor:
    return x * 0.5 * (1.0 + torch.erf(x / math.sqrt(2.0)))


def convolution(inputs: int, outputs: int) -> nn.Module:
    norm = nn.BatchNorm2d(outputs)
    for statistic in (norm.weight.data, norm.running_var):
        statistic.uniform_(0.5, 1.5)
    for statistic in (norm.bias.data, norm.running_mean):
        statistic.normal_(0.0, 0.1)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False), norm, nn.ReLU())


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(convolution(3, WIDTH // 2), convolution(WIDTH // 2, WIDTH))
        self.attention_norm, self.mlp_norm = LayerNorm(), LayerNorm()
        self.qkv, self.project = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.widen, self.narrow = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, CLASSES)

    def attend(self, x: Tensor) -> Tensor:
        batch, tokens, width = x.shape
        query, key, value = self.qkv(x).reshape(batch, tokens, 3, HEADS, width // HEADS).permute(2, 0, 3, 1, 4).unbind()
        weights = (query @ key.transpose(-2, -1) * (WIDTH // HEADS) ** -0.5).softmax(-1)
        return self.project((weights @ value).transpose(1, 2).reshape(batch, tokens, width))

    def forward(self, image: Tensor) -> Tensor:
        x = self.stem(image).flatten(2).transpose(1, 2)
        x = x + self.attend(self.attention_norm(x))
        x = x + self.narrow(gelu(self.widen(self.mlp_norm(x))))
        return self.head(x.mean(1))


def main(path: str) -> None:
    torch.manual_seed(0)
    torch.onnx.export(
        Classifier().eval(),
        (torch.randn(2, 3, 32, 32),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=20,
        do_constant_folding=False,
        dynamo=False,
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
