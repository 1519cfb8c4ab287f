"""Inference and evaluation of TensorFlow's operators and of TFLite's builtins on floats, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

import oracle
from helpers import assert_same, inferred_values, regraft, regraft_error, run_regraft
from operator_cases import FAMILIES, Inputs, build, op
from symbolic import false_claims
from tensorflow_oracle import run_graphdef, run_tflite

# TensorFlow's converter or its runtime fails on these, as the cases use them.
BEYOND_TFLITE = {
    "EuclideanNorm",
    "FakeQuantWithMinMaxVars",
    "FakeQuantWithMinMaxVarsPerChannel",
    "Mod",
    "TruncateMod",
    "FusedBatchNormV2",
}


def write(graph, path):
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def differences(want, got, describe):
    faults = {name: oracle.difference({name: want[name]}, {name: got[name]}, 2e-5) for name in want}
    return [f"{describe(name)}: {fault}" for name, fault in faults.items() if fault]


@pytest.mark.parametrize("open_sizes", [False, True], ids=["static", "symbolic"])
@pytest.mark.parametrize("family", FAMILIES)
def test_graph(family, open_sizes, tmp_path):
    graph, new, results = build(family, open_sizes)
    path = write(graph, tmp_path / "model.pb")
    sources = {y.op.name: y.op.inputs[0] for y in results}
    want = {name: np.asarray(y) for name, y in run_graphdef(path, new.arrays, list(sources)).items()}
    flags = ["--outputs", ",".join(want)]
    assert not differences(want, run_regraft(path, new.arrays, *flags), lambda name: sources[name].name)

    if open_sizes:
        flags += [f"--input-shape={name}:{','.join(map(str, shape))}" for name, shape in new.shapes.items()]
    inferred = inferred_values(path, *flags)
    assert not false_claims(inferred, want, Inputs.SIZES)
    # Whatever TensorFlow infers is inferred too, but for the results of a batch norm that depend on the device.
    for name, source in sources.items():
        if source.shape.rank is not None and not (source.op.type.startswith("FusedBatch") and source.value_index > 2):
            assert inferred[name]["shape"] is not None, source
            for ours, theirs in zip(inferred[name]["shape"], source.shape, strict=True):
                assert theirs is None or open_sizes or ours == theirs, source


@pytest.mark.parametrize("family", FAMILIES)
def test_converted_to_builtins_and_flex(family, tmp_path):
    graph, new, results = build(family)
    results = [y for y in results if 0 not in y.shape and y.op.inputs[0].op.type not in BEYOND_TFLITE]
    with tf.compat.v1.Session(graph=graph) as session:
        inputs = [graph.get_tensor_by_name(f"{name}:0") for name in new.arrays]
        converter = tf.compat.v1.lite.TFLiteConverter.from_session(session, inputs, results)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    converter.target_spec.experimental_select_user_tf_ops = [
        "Acos",
        "Acosh",
        "Asin",
        "Asinh",
        "Atanh",
        "Erfc",
        "Lgamma",
        "Xdivy",
        "Xlog1py",
        "Xlogy",
    ]
    path = tmp_path / "model.tflite"
    path.write_bytes(converter.convert())
    want = run_tflite(path, new.arrays)
    assert not differences(want, run_regraft(path, new.arrays), str)
    assert not false_claims(inferred_values(path), want, {})


def test_channels_first_is_channels_last_transposed(tmp_path):
    """TensorFlow runs these on a CPU in one layout alone."""

    def family(new, layout):
        def listed(height, width, idle=1):
            return [idle, idle, height, width] if layout == "NCHW" else [idle, height, width, idle]

        x = new(2, 6, 8, 4)
        x = tf.transpose(x, [0, 3, 1, 2]) if layout == "NCHW" else x
        weights, window = new.constant(3, 2, 4, 5), {"padding": "SAME", "data_format": layout}
        pads = np.ravel(listed((1, 2), (0, 3), (0, 0))).tolist()
        y = op.Conv2D(input=x, filter=weights, strides=listed(2, 3), **window)
        for each in [
            y,
            op.Conv2DBackpropInput(input_sizes=[6, 8], filter=weights, out_backprop=y, strides=listed(2, 3), **window),
            op.Conv2D(input=x, filter=weights, strides=[1] * 4, dilations=listed(2, 1), **window),
            tf.nn.conv2d(x, weights, 1, np.reshape(pads, (4, 2)).tolist(), layout),
            op.DepthwiseConv2dNative(input=x, filter=weights, strides=listed(2, 2), **window),
            op.MaxPool(input=x, ksize=listed(3, 2), strides=listed(1, 2), **window),
            op.AvgPool(value=x, ksize=listed(3, 2), strides=listed(1, 2), **window),
            op.DepthToSpace(input=x, block_size=2, data_format=layout),
            op.SpaceToDepth(input=x, block_size=2, data_format=layout),
        ]:
            yield tf.transpose(each, [0, 2, 3, 1]) if layout == "NCHW" else each

    graph, new, results = build(lambda new: family(new, "NHWC"))
    want = run_graphdef(write(graph, tmp_path / "last.pb"), new.arrays, [y.op.name for y in results])
    path = write(build(lambda new: family(new, "NCHW"))[0], tmp_path / "first.pb")
    got = run_regraft(path, new.arrays, "--outputs", ",".join(want))
    assert_same(want, {name: got[name] for name in want})


def test_operators_that_are_only_inferred(tmp_path):
    def family(new):
        wav = tf.audio.encode_wav(new(900, 1, low=-1, high=1), 16000)
        audio, rate = op.DecodeWav(contents=wav, desired_channels=1, desired_samples=800)
        spectrum = op.AudioSpectrogram(input=audio, window_size=200, stride=70, magnitude_squared=True)
        yield from (audio, rate, spectrum, op.Mfcc(spectrogram=spectrum, sample_rate=rate, dct_coefficient_count=9))
        image, boxes, scores = new(2, 5, 6, 3), new(4, 4, low=0, high=1), new(4)
        yield from (resize(images=image, size=[3, 9]) for resize in [op.ResizeArea, op.ResizeBicubic])
        yield op.CropAndResize(image=image, boxes=boxes, box_ind=[0, 1, 1, 0], crop_size=[2, 7])
        limits = {"max_output_size": 3, "iou_threshold": 0.5, "score_threshold": 0.0, "pad_to_max_output_size": True}
        yield from op.NonMaxSuppressionV4(boxes=boxes, scores=scores, **limits)
        yield from op.NonMaxSuppressionV5(boxes=boxes, scores=scores, soft_nms_sigma=0.1, **limits)
        yield op.RandomUniformInt(shape=[2, 5], minval=0, maxval=9)

    graph, new, results = build(family)
    path = write(graph, tmp_path / "model.pb")
    inferred = inferred_values(path)
    for name, y in run_graphdef(path, new.arrays, [y.op.name for y in results]).items():
        assert (inferred[name]["dtype"], inferred[name]["shape"]) == (f"{y.dtype.kind}32", list(y.shape)), name


def test_a_placeholder_with_a_default_can_be_fed_after_optimize_and_converts_as_its_default(tmp_path):
    def family(new):
        rows = op.PlaceholderWithDefault(input=2, shape=[], name="rows")
        image = op.PlaceholderWithDefault(input=new(1, 4, 4, 3), shape=None)
        yield tf.reshape(tf.nn.conv2d(image, new.constant(3, 3, 3, 2), 2, "SAME"), [rows * 2, -1])

    graph, new, _ = build(family)
    path = write(graph, tmp_path / "model.pb")
    regraft("optimize", path, "-o", tmp_path / "optimized.pb")
    fed = {**new.arrays, "rows": 4}
    assert_same(run_graphdef(path, fed, ["y0"]), run_graphdef(tmp_path / "optimized.pb", fed, ["y0"]))
    for name, run in [("model.onnx", oracle.run), ("model.tflite", run_tflite)]:
        regraft("convert", path, "-o", tmp_path / name)
        assert_same(run_graphdef(path, new.arrays, ["y0"]), run(tmp_path / name, new.arrays))


def test_random_numbers_have_their_distribution(tmp_path):
    graph, _, _ = build(lambda _: [op.RandomUniform(shape=[9000], dtype=tf.float32), tf.random.normal([9000])])
    got = run_regraft(write(graph, tmp_path / "model.pb"), {})
    assert got["y0"].min() >= 0
    assert got["y0"].max() < 1
    moments = [got["y0"].mean(), got["y0"].var(), got["y1"].mean(), got["y1"].var()]
    np.testing.assert_allclose(moments, [0.5, 1 / 12, 0, 1], atol=0.05)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda x, i: tf.gather(x, i), "index -1 is out of range"),
        (lambda x, i: x[i - 5], "index -6 is out of range"),
        (lambda x, i: tf.slice(x, [i], [1]), "leaves axis 0"),
        (lambda x, i: tf.pad(x, [[i, 0]]), "negative entry"),
        (lambda x, i: tf.pad(x, [[3 - i, 0]], "REFLECT"), "too short"),
        (lambda x, i: tf.fill([i], x[0]), "negative size"),
        (lambda x, i: i // (i + 1), "divided by zero"),
        (lambda x, i: i**i, "negative power"),
        (lambda x, i: tf.debugging.check_numerics(x / tf.cast(i + 1, tf.float32), ""), "not finite"),
    ],
)
def test_what_tensorflow_refuses_is_refused(body, message, tmp_path):
    graph, new, _ = build(lambda new: [body(new(4), new(dtype=np.int32, low=-1, high=-1))])
    path = write(graph, tmp_path / "model.pb")
    with pytest.raises(tf.errors.InvalidArgumentError):
        run_graphdef(path, new.arrays, ["y0"])
    np.savez(tmp_path / "in.npz", **new.arrays)
    flags = ["--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
    assert message in regraft_error("run", path, *flags)
