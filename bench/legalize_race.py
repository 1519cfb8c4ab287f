#!/usr/bin/env python3
"""Time `regraft legalize --target ethos-u55` against `cp`, file to file, as whole processes.

Usage: legalize_race.py [MODEL.tflite...]        (from the project's root)

Without a model it takes an int8 MobileNetV2 with random weights, which TensorFlow makes once in build/tflite.
Per model it prints the best time of each, and their ratio. The last line is JSON: the worst ratio. The target is 10.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REGRAFT = os.environ.get("REGRAFT", "build/regraft")
RUNS = 50


def mobilenet_v2() -> Path:
    path = Path("build/tflite/mobilenet_v2_int8.tflite")
    if path.exists():
        return path
    import numpy as np
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    network = tf.keras.applications.MobileNetV2(weights=None, classifier_activation=None)
    rng = np.random.default_rng(0)
    # Untrained normalizations would leave every bias 0, and let the activations die out.
    for layer in network.layers:
        if isinstance(layer, tf.keras.layers.BatchNormalization):
            layer.set_weights([rng.uniform(0.5, 1.5, each.shape) for each in layer.get_weights()])
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    converter.representative_dataset = lambda: [[rng.uniform(-1, 1, (1, 224, 224, 3)).astype(np.float32)]]
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(converter.convert())
    return path


def seconds(command: list[str], out: Path) -> float:
    out.unlink(missing_ok=True)
    start = time.perf_counter()
    subprocess.run([*command, out], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    ratios = []
    for model in [Path(each) for each in sys.argv[1:]] or [mobilenet_v2()]:
        copy = ["cp", "--reflink=never", str(model)]
        legalize = [REGRAFT, "legalize", str(model), "--target", "ethos-u55", "-o"]
        with tempfile.TemporaryDirectory() as scratch:
            out = Path(scratch, model.name)
            report = json.loads(subprocess.check_output([*legalize, out, "--check", "--json"]))
            if report["unsupported"]:
                raise SystemExit(f"{model.name} does not legalize whole: {report['unsupported'][0]}")
            pairs = [(seconds(copy, out), seconds(legalize, out)) for _ in range(RUNS)]
        theirs, ours = map(min, zip(*pairs, strict=True))
        ratios.append(ours / theirs)
        print(f"{model.stem:40} cp {theirs * 1000:.1f} ms  legalize {ours * 1000:.1f} ms  ratio {ratios[-1]:.1f}")
    print(json.dumps({"time_over_cp": round(max(ratios), 2)}))


if __name__ == "__main__":
    main()
