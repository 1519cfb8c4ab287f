#!/usr/bin/env python3
"""Export architectures outside the corpus, to see whether its figures carry over.

Usage: make_other_models.py OUT_DIR [NAME...]

The files and the requirements are those of make_corpus.py.
"""

import sys

import torch

from make_corpus import BATCH, BATCH_SEQUENCE, Encoder, Export, Rng, images, main, normal, randomize, tokens, vision


def convnext_tiny(rng: Rng) -> Export:
    axes = {"image": BATCH, "logits": BATCH}
    return Export(vision("convnext_tiny", rng), [images(rng, 1), images(rng, 2)], ["logits"], opset=15, axes=axes)


def t5_encoder(rng: Rng) -> Export:
    from transformers import T5Config, T5EncoderModel

    config = T5Config(vocab_size=4096, d_model=256, d_kv=32, d_ff=1024, feed_forward_proj="gated-gelu")
    feeds = [tokens(rng, config.vocab_size, 2, 16), tokens(rng, config.vocab_size, 3, 41)]
    outputs = ["last_hidden_state"]
    model = randomize(T5EncoderModel(config), rng)
    with torch.no_grad():
        for block in model.encoder.block:  # T5 keeps the attention's scale in these weights.
            block.layer[0].SelfAttention.q.weight /= config.d_kv**0.5
    axes = dict.fromkeys([*feeds[0], *outputs], BATCH_SEQUENCE)
    return Export(Encoder(model, list(feeds[0]), outputs), feeds, outputs, opset=17, axes=axes)


def wav2vec2_dynamo(rng: Rng) -> Export:
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    config = Wav2Vec2Config(hidden_size=256, num_hidden_layers=6, num_attention_heads=4, intermediate_size=1024)
    feeds = [{"input_values": normal(rng, 2, 8000)}, {"input_values": normal(rng, 1, 16000)}]
    outputs = ["last_hidden_state"]
    module = Encoder(randomize(Wav2Vec2Model(config), rng), ["input_values"], outputs)
    return Export(module, feeds, outputs, opset=18, axes={"input_values": {0: "batch", 1: "samples"}}, dynamo=True)


if __name__ == "__main__":
    sys.exit(main([convnext_tiny, t5_encoder, wav2vec2_dynamo], __doc__))
