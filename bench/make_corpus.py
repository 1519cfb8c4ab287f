#!/usr/bin/env python3
"""Export the benchmark models the way users export them.

Usage: make_corpus.py OUT_DIR [NAME...]

Writes NAME.onnx and NAME.inputs0.npz for each model (all by default), and
NAME.inputs1.npz, with other sizes, where the model has dynamic axes. Models
come from configs and get reproducible random weights; nothing is downloaded.
Each export is run under ONNX Runtime and compared with PyTorch. A model that
fails is reported and leaves no files, the others go on, and the exit status is 1.

Needs requirements/bench.txt.
"""

import argparse
import logging
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import oracle

Rng = np.random.Generator
Feed = dict[str, Tensor]
Axes = dict[str, dict[int, str]]

BATCH = {0: "batch"}
BATCH_SEQUENCE = {0: "batch", 1: "sequence"}


@dataclass
class Export:
    """A module, its sample inputs and the exporter settings."""

    module: nn.Module
    feeds: list[Feed]  # The first one is traced.
    outputs: list[str]
    opset: int
    axes: Axes = field(default_factory=dict)  # Dynamic axes of inputs and outputs.
    dynamo: bool = False
    fold: bool = True  # do_constant_folding of the TorchScript exporter.
    quantize: bool = False


Builder = Callable[[Rng], Export]


# Weights and inputs


def normal(rng: Rng, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, dtype=np.float32))


def uniform(rng: Rng, low: float, high: float, *shape: int) -> Tensor:
    return torch.from_numpy(rng.uniform(low, high, shape).astype(np.float32))


def pixels(rng: Rng, batch: int, height: int = 224, width: int = 224) -> Tensor:
    """A tint, smooth patches and grain. Plain noise averages out to the same logits for any image."""
    patches = nn.functional.interpolate(normal(rng, batch, 3, 7, 7), (height, width), mode="bilinear")
    return uniform(rng, 0.0, 1.0, batch, 3, 1, 1) + patches + 0.3 * normal(rng, batch, 3, height, width)


@torch.no_grad()
def randomize(model: nn.Module, rng: Rng) -> nn.Module:
    """Give every parameter its own non-trivial values, scaled to keep activations near 1."""
    for layer in model.modules():
        for name, param in layer.named_parameters(recurse=False):
            shape = param.shape
            if name in ("layer_scale", "gamma"):
                param.copy_(uniform(rng, 0.2, 0.6, *shape))
            elif name == "weight" and param.ndim == 1:  # The scale of a normalization.
                param.copy_(uniform(rng, 0.7, 1.3, *shape))
            elif "weight" not in name or isinstance(layer, nn.Embedding):
                param.copy_(0.1 * normal(rng, *shape))
            else:
                transposed = type(layer).__name__ == "Conv1D"  # GPT-2 stores [in, out].
                fan_in = shape[0] if transposed else param[0].numel()
                param.copy_(normal(rng, *shape) / fan_in**0.5)
    return model.eval()


@torch.no_grad()
def calibrate(model: nn.Module, rng: Rng) -> nn.Module:
    """Set batch-norm statistics from one batch of images, then perturb them."""
    norms = [m for m in model.modules() if isinstance(m, nn.BatchNorm2d)]
    if not norms:
        return model
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    model(pixels(rng, 8))
    for norm in norms:
        norm.running_var.mul_(uniform(rng, 1.0, 1.4, norm.num_features)).add_(0.01)
        norm.running_mean.add_(0.02 * normal(rng, norm.num_features))
    return model.eval()


def vision(name: str, rng: Rng) -> nn.Module:
    """A torchvision classifier with random weights."""
    import torchvision

    return calibrate(randomize(torchvision.models.get_model(name, weights=None), rng), rng)


def images(rng: Rng, batch: int, height: int = 224, width: int = 224) -> Feed:
    return {"image": pixels(rng, batch, height, width)}


def tokens(rng: Rng, vocab: int, batch: int, length: int) -> Feed:
    """Token ids and a mask that pads the last row."""
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, length - length // 4 :] = 0
    ids = torch.from_numpy(rng.integers(1, vocab, (batch, length)))
    return {"input_ids": ids, "attention_mask": mask}


# Wrappers that give transformers models flat tensor inputs and outputs


class Encoder(nn.Module):
    def __init__(self, model: nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *args: Tensor) -> tuple[Tensor, ...]:
        result = self.model(**dict(zip(self.inputs, args, strict=True)))
        return tuple(result[name] for name in self.outputs)


class CachedDecoder(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *args: Tensor) -> tuple[Tensor, ...]:
        from transformers import DynamicCache

        ids, mask, positions, *past = args
        cache = DynamicCache()
        for index in range(len(past) // 2):
            cache.update(past[2 * index], past[2 * index + 1], index)
        logits = self.model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True
        ).logits
        return (logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values)))


def bert(rng: Rng, config: Any, **settings: Any) -> Export:
    from transformers import BertModel

    feeds = [tokens(rng, config.vocab_size, 2, 16), tokens(rng, config.vocab_size, 3, 41)]
    for feed in feeds:
        feed["token_type_ids"] = torch.from_numpy(rng.integers(0, 2, feed["input_ids"].shape))
    outputs = ["last_hidden_state", "pooler_output"]
    axes = dict.fromkeys([*feeds[0], outputs[0]], BATCH_SEQUENCE) | {outputs[1]: BATCH}
    module = Encoder(randomize(BertModel(config), rng), list(feeds[0]), outputs)
    return Export(module, feeds, outputs, axes=axes, **settings)


def decoder(rng: Rng, model: Any, kv_heads: int, **settings: Any) -> Export:
    config = model.config
    head_size = config.hidden_size // config.num_attention_heads
    slots = [f"{index}.{kind}" for index in range(config.num_hidden_layers) for kind in ("key", "value")]

    def feed(batch: int, length: int, past: int) -> Feed:
        mask = torch.ones(batch, past + length, dtype=torch.int64)
        mask[-1, :2] = 0
        return {
            "input_ids": torch.from_numpy(rng.integers(1, config.vocab_size, (batch, length))),
            "attention_mask": mask,
            "position_ids": torch.arange(past, past + length).repeat(batch, 1),
        } | {f"past.{slot}": normal(rng, batch, kv_heads, past, head_size) for slot in slots}

    axes = dict.fromkeys(["input_ids", "position_ids", "logits"], BATCH_SEQUENCE)
    axes["attention_mask"] = {0: "batch", 1: "total"}
    for slot in slots:
        axes[f"past.{slot}"] = {0: "batch", 2: "past"}
        axes[f"present.{slot}"] = {0: "batch", 2: "total"}
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    module = CachedDecoder(randomize(model, rng))
    return Export(module, [feed(3, 5, 7), feed(1, 1, 19)], outputs, axes=axes, **settings)


class Seq2Seq(nn.Module):
    """An LSTM encoder and an attention decoder that takes one step for each target token."""

    def __init__(self, vocab: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.embed = nn.Embedding(vocab, width)
        self.encoder = nn.LSTM(width, width // 2, num_layers=2, bidirectional=True, batch_first=True)
        self.query = nn.Linear(width, width)
        self.gates = nn.Linear(3 * width, 4 * width)
        self.reset = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocab)

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        memory, _ = self.encoder(self.embed(source))
        hidden = memory.mean(1)
        cell = torch.zeros_like(hidden)
        steps = []
        for step in range(target.size(1)):
            token = target[:, step]
            query = self.query(hidden).view(hidden.size(0), 1, self.width)
            weights = torch.softmax(query @ memory.transpose(1, 2) / self.width**0.5, -1)
            context = (weights @ memory).view(hidden.size(0), self.width)
            i, f, g, o = self.gates(torch.cat([self.embed(token), context, hidden], 1)).chunk(4, 1)
            cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
            if bool(token.min() == 0):  # Token 0 starts a new sentence.
                hidden = self.reset(context).tanh()
            else:
                hidden = o.sigmoid() * cell.tanh()
            steps.append(self.head(self.norm(hidden)))
        return torch.stack(steps, 1)


# The models


def resnet18_bn(rng: Rng) -> Export:
    return Export(vision("resnet18", rng), [images(rng, 1)], ["logits"], opset=13, fold=False)


def mobilenet_v3_dynamo(rng: Rng) -> Export:
    feeds = [images(rng, 2), images(rng, 1)]
    return Export(vision("mobilenet_v3_large", rng), feeds, ["logits"], opset=18, axes={"image": BATCH}, dynamo=True)


def mobilenet_v2_qdq(rng: Rng) -> Export:
    return Export(vision("mobilenet_v2", rng), [images(rng, 1)], ["logits"], opset=13, quantize=True)


def swin_t(rng: Rng) -> Export:
    axes = {"image": BATCH, "logits": BATCH}
    return Export(vision("swin_t", rng), [images(rng, 1), images(rng, 2)], ["logits"], opset=17, axes=axes)


def vit_tiny(rng: Rng) -> Export:
    import timm

    model = randomize(timm.create_model("vit_tiny_patch16_224", pretrained=False), rng)
    return Export(model, [images(rng, 1)], ["logits"], opset=16, fold=False)


def bert_base(rng: Rng) -> Export:
    from transformers import BertConfig

    return bert(rng, BertConfig(), opset=14)


def bert_mini_dynamo(rng: Rng) -> Export:
    from transformers import BertConfig

    config = BertConfig(hidden_size=256, num_hidden_layers=4, num_attention_heads=4, intermediate_size=1024)
    return bert(rng, config, opset=20, dynamo=True)


def gpt2_kv_dynamo(rng: Rng) -> Export:
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=4096, n_embd=128, n_layer=12, n_head=4, bos_token_id=1, eos_token_id=1)
    return decoder(rng, GPT2LMHeadModel(config), kv_heads=4, opset=18, dynamo=True)


def llama_kv(rng: Rng) -> Export:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=4096,
        hidden_size=128,
        intermediate_size=352,
        num_hidden_layers=40,
        num_attention_heads=8,
        num_key_value_heads=2,
    )
    return decoder(rng, LlamaForCausalLM(config), kv_heads=2, opset=17)


def lstm_loop(rng: Rng) -> Export:
    def feed(batch: int, source: int, target: int) -> Feed:
        ids = torch.from_numpy(rng.integers(1, 2048, (batch, source + target)))
        ids[0, source + 2] = 0  # Both branches of the If run.
        return {"source": ids[:, :source].clone(), "target": ids[:, source:].clone()}

    module = torch.jit.script(randomize(Seq2Seq(2048, 256), rng))
    targets = {0: "batch", 1: "target_length"}
    axes = {"source": {0: "batch", 1: "source_length"}, "target": targets, "logits": targets}
    return Export(module, [feed(1, 12, 6), feed(3, 20, 9)], ["logits"], opset=15, axes=axes)


MODELS: list[Builder] = [
    resnet18_bn,
    mobilenet_v3_dynamo,
    mobilenet_v2_qdq,
    swin_t,
    vit_tiny,
    bert_base,
    bert_mini_dynamo,
    gpt2_kv_dynamo,
    llama_kv,
    lstm_loop,
]


# Export


def arrays(feed: Feed) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in feed.items()}


def write_onnx(spec: Export, path: Path) -> None:
    feed = spec.feeds[0]
    args = tuple(feed.values())
    options: dict[str, Any]
    if spec.dynamo:
        shapes = tuple(spec.axes.get(name) for name in feed)
        variadic = isinstance(spec.module, (Encoder, CachedDecoder))  # forward(*args) has one parameter.
        options = {"optimize": False, "external_data": False, "verbose": False}
        if spec.axes:
            options["dynamic_shapes"] = (shapes,) if variadic else shapes
    else:
        options = {"do_constant_folding": spec.fold, "dynamic_axes": spec.axes}
    torch.onnx.export(
        spec.module.eval(),
        args,
        str(path),
        input_names=list(feed),
        output_names=spec.outputs,
        opset_version=spec.opset,
        dynamo=spec.dynamo,
        **options,
    )


def quantize(path: Path, rng: Rng) -> None:
    """Replace an image model with its static int8 QDQ form, with per-channel weights."""
    from onnxruntime.quantization import CalibrationDataReader, QuantFormat, quantize_static

    samples = (arrays(images(rng, 1)) for _ in range(8))

    class Reader(CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(samples, None)

    source = path.rename(path.with_suffix(".float"))
    quantize_static(source, path, Reader(), quant_format=QuantFormat.QDQ, per_channel=True)


def compare_with_torch(spec: Export, path: Path) -> tuple[float, float]:
    """Return the largest relative error of the export and the largest output magnitude."""
    errors, magnitudes = [], []
    for feed in spec.feeds:
        with torch.no_grad():
            result = spec.module(*feed.values())
        expected = [result] if isinstance(result, Tensor) else result
        for want, got in zip(expected, oracle.run(path, arrays(feed)).values(), strict=True):
            if tuple(want.shape) != got.shape:
                raise ValueError(f"the export gives shape {got.shape}, PyTorch gives {tuple(want.shape)}")
            magnitudes.append(np.abs(got).max())
            errors.append(np.abs(got - want.numpy()).max() / magnitudes[-1])
    return float(np.max(errors)), float(np.max(magnitudes))


def build(builder: Builder, out_dir: Path) -> str:
    """Write one model and its inputs, and return a summary."""
    name = builder.__name__
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    spec = builder(rng)
    with tempfile.TemporaryDirectory(dir=out_dir) as scratch:
        path = Path(scratch, f"{name}.onnx")
        write_onnx(spec, path)
        error, magnitude = compare_with_torch(spec, path)
        if not error < 1e-3:
            raise ValueError(f"the export differs from PyTorch by {error:.1e}")
        if spec.quantize:
            quantize(path, rng)
        path = path.replace(out_dir / path.name)
    for index, feed in enumerate(spec.feeds):
        np.savez(out_dir / f"{name}.inputs{index}.npz", allow_pickle=False, **arrays(feed))
    return f"{path.stat().st_size / 1e6:.1f} MB, outputs up to {magnitude:.1f}, error {error:.0e}"


def main(models: list[Builder], usage: str | None) -> int:
    builders = {builder.__name__: builder for builder in models}
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out_dir", metavar="OUT_DIR", type=Path)
    parser.add_argument("names", metavar="NAME", nargs="*", help=", ".join(builders))
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in builders]:
        parser.error(f"unknown model {', '.join(unknown)}; choose from {', '.join(builders)}")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    args.out_dir.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in args.names or builders:
        start = time.perf_counter()
        try:
            summary = build(builders[name], args.out_dir)
        except Exception:
            traceback.print_exc()
            failed.append(name)
            summary = "FAILED"
        print(f"{name}: {summary} ({time.perf_counter() - start:.0f} s)", flush=True)
    if failed:
        print(f"failed: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(MODELS, __doc__))
