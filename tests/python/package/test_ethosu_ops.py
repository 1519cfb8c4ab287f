"""The primitives by keyword, against NumPy, and a lowering that is written in Python."""

import numpy as np
import pytest

import regraft
from helpers import run_regraft
from regraft import ops
from regraft.ops import ethosu
from regraft.pattern import DFPatternCallback, is_op, rewrite, wildcard

RNG = np.random.default_rng(0)


def model_of(signature, body):
    return regraft.Model.from_text(f"dialect tfl\ngraph({signature}) {{\n{body}\n}}")


@pytest.fixture
def run(tmp_path):
    """Goes through a .tflite file."""

    def results(model, *arrays):
        model.save(tmp_path / "model.tflite")
        inputs = {value.name: array for value, array in zip(model.inputs, arrays, strict=True)}
        (result,) = run_regraft(tmp_path / "model.tflite", inputs).values()
        return result

    return results


def built(build, *arrays):
    """A model of one primitive, whose inputs have the types of the arrays."""
    model = model_of(", ".join(f"x{i}: {x.dtype}{list(x.shape)}" for i, x in enumerate(arrays)), "return x0")
    model.outputs = [build(*model.inputs)]
    return model


def numbers(*shape, dtype=np.int8):
    return RNG.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def laid_out(array, layout):
    if layout == "NHWC":
        return array
    padded = np.pad(array, [(0, 0)] * 3 + [(0, -array.shape[3] % 16)])
    return padded.reshape(*array.shape[:3], -1, 16).transpose(0, 1, 3, 2, 4)


def records(biases, multiplier, shift):
    packed = [(int(bias) % 2**40 | multiplier << 40 | shift << 72).to_bytes(10, "little") for bias in biases]
    return np.frombuffer(b"".join(packed), np.uint8).reshape(-1, 10)


class LegalizeAbs(DFPatternCallback):
    def __init__(self):
        super().__init__(require_type=True)
        self.pattern = wildcard().has_attr({"Composite": "ethos_u55.abs"})(wildcard())

    def callback(self, pre, post, node_map):
        ethosu.require_nhwc(post)
        (ifm,) = post.args
        body = post.op.body
        before, after = body.args[0].quantization, body.quantization
        shape = (1,) * (4 - len(ifm.shape)) + ifm.shape
        result = ethosu.unary_elementwise(
            ifm=ifm if len(ifm.shape) == 4 else ops.RESHAPE(ifm, shape),
            lut=ops.const([], "int8"),
            operator_type=body.op.name,
            ifm_scale=before.scales[0],
            ifm_zero_point=before.zero_points[0],
            ofm_scale=after.scales[0],
            ofm_zero_point=after.zero_points[0],
            ofm_channels=shape[3],
        )
        return result if len(ifm.shape) == 4 else ops.RESHAPE(result, body.shape)


def abs_model(shape):
    return model_of(
        f"x: i8{list(shape)}{{scale = 0.031, zero_point = -9}}",
        f"y: i8{list(shape)}{{scale = 0.015625, zero_point = -128}} = ABS(x)\nreturn y",
    )


@pytest.mark.parametrize("shape", [(256,), (8, 32), (2, 4, 32), (1, 4, 8, 8)])
def test_abs_is_lowered_by_a_callback_as_by_the_target(shape, run):
    model = abs_model(shape)
    composite = is_op("ABS")(wildcard()).partition(model, {"Composite": "ethos_u55.abs"})
    every_input = np.arange(-128, 128, dtype=np.int8).reshape(shape)
    views = ["RESHAPE"] * (len(shape) < 4)
    for lowered in rewrite(LegalizeAbs(), composite), regraft.legalize(model, "ethos-u55"):
        assert [str(node.op) for node in lowered.nodes] == [*views, "ethosu.unary_elementwise", *views]
        node = lowered.nodes[len(views)]
        assert (node.attrs.operator_type, node.attrs.activation, node.attrs.rounding_mode) == ("ABS", "NONE", "TFL")
        assert (node.attrs.ofm_channels, node.inputs[1].numpy().size) == (shape[-1], 0)
        assert node.inputs[0].shape == (1,) * (4 - len(shape)) + shape
        np.testing.assert_array_equal(run(lowered, every_input), run(model, every_input))


def test_a_callback_lowers_the_composites_of_a_region(run):
    model = abs_model((8, 32))
    lowered = rewrite(LegalizeAbs(), regraft.partition(model, "ethos-u55"))
    (region,) = lowered.nodes
    assert "ethosu.unary_elementwise" in [str(node.op) for node in region.op.graph.nodes]
    x = numbers(8, 32)
    np.testing.assert_array_equal(run(lowered, x), run(model, x))


def test_a_layout_other_than_nhwc_is_refused():
    model = abs_model((1, 4, 8, 8))
    composite = is_op("ABS")(wildcard()).partition(model, {"Composite": "ethos_u55.abs", "layout": "NCHW"})
    with pytest.raises(regraft.UnsupportedLayout, match="NCHW"):
        rewrite(LegalizeAbs(), composite)
    with pytest.raises(ethosu.UnsupportedLayout, match="NCHW"):
        ethosu.unary_elementwise(model.inputs[0], [], "ABS", 1, 0, 1, 0, 8, ifm_layout="NCHW")

    blocked = model_of(
        "x: i8[1, 4, 8, 8]",
        'y: i8{scale = 1, zero_point = 0} = ABS(ethosu.identity(x, ofm_layout = "NHCWB16"))\nreturn y',
    )
    assert dict(regraft.legalize(blocked, "ethos-u55").unsupported)["y"].startswith("UnsupportedLayout")
    with pytest.raises(ethosu.UnsupportedLayout, match="NHCWB16"):
        rewrite(LegalizeAbs(), is_op("ABS")(wildcard()).partition(blocked, {"Composite": "ethos_u55.abs"}))


X, OTHER = numbers(1, 4, 6, 19), numbers(1, 1, 6, 19)
WIDE = X.astype(np.int64)
FILTERS, TAPS, BIASES = numbers(21, 1, 1, 19), numbers(19, 2, 1, 1), RNG.integers(-9000, 9000, 21)
TABLE = RNG.permutation(256).astype(np.int8)
PRIMITIVES = {
    "abs": (
        lambda x, **more: ethosu.unary_elementwise(x, [], "ABS", 0.5, 3, 0.25, -100, 19, "CLIP", -90, 99, **more),
        (2 * abs(WIDE - 3) - 100).clip(-90, 99),
    ),
    "conv2d": (
        lambda x, **more: ethosu.conv2d(
            x, FILTERS, records(BIASES, 3, 11), [], 1, -5, 2, 1, 7, (1, 1), 21, (1, 2), rounding_mode="NATURAL", **more
        ),
        ((((WIDE[:, :, ::2] + 5) @ (FILTERS[:, 0, 0].T.astype(int) - 2) + BIASES) * 3 + 1024) >> 11) + 7,
    ),
    "depthwise_conv2d": (
        lambda x, **more: ethosu.depthwise_conv2d(
            x, TAPS, records(BIASES[:19], 1, 8), [], 1, 0, 0, 1, 0, (2, 1), 19, rounding_mode="TRUNCATE", **more
        ),
        np.trunc((WIDE[:, :-1] * TAPS[:, 0, 0, 0] + WIDE[:, 1:] * TAPS[:, 1, 0, 0] + BIASES[:19]) / 256),
    ),
    "pooling": (
        lambda x, **more: ethosu.pooling(x, [], "MAX", 1, 0, 1, 0, (2, 3), 19, strides=(2, 3), **more),
        WIDE.reshape(1, 2, 2, 2, 3, 19).max((2, 4)),
    ),
    "binary_elementwise": (
        lambda x, **more: ethosu.binary_elementwise(
            x, laid_out(OTHER, "NHCWB16"), [], "SUB", 1, 0, 1, 0, 1, 0, 19, 19, True, ifm2_layout="NHCWB16", **more
        ),
        OTHER - WIDE,
    ),
    "identity": (
        lambda x, **more: ethosu.identity(x, TABLE, activation="LUT", ofm_channels=19, **more),
        TABLE[WIDE + 128],
    ),
}


@pytest.mark.parametrize("ofm_layout", ["NHWC", "NHCWB16"])
@pytest.mark.parametrize("ifm_layout", ["NHWC", "NHCWB16"])
@pytest.mark.parametrize("name", PRIMITIVES)
def test_each_primitive_in_each_layout(name, ifm_layout, ofm_layout, run):
    build, expected = PRIMITIVES[name]
    x, want = laid_out(X, ifm_layout), laid_out(expected.clip(-128, 127).astype(np.int8), ofm_layout)
    model = built(lambda ifm: build(ifm, ifm_layout=ifm_layout, ofm_layout=ofm_layout), x)
    assert model.outputs[0].shape == want.shape
    np.testing.assert_array_equal(run(model, x), want, strict=True)


@pytest.mark.parametrize(
    ("mode", "quarters", "halves"),
    [
        ("TFL", [-2, -1, -1, 0, 1, 1, 2, 2], [-2, -1, 1, 6]),
        ("NATURAL", [-1, -1, 0, 0, 0, 1, 1, 2], [-1, -1, 1, 6]),
        ("TRUNCATE", [-1, -1, 0, 0, 0, 0, 1, 1], [-1, -1, 1, 5]),
    ],
)
def test_rounding_modes(mode, quarters, halves, run):
    x = np.array([-6, -5, -2, -1, 1, 2, 5, 6], np.int8)
    assert run(built(lambda ifm: ethosu.identity(ifm, [], ofm_scale=4, rounding_mode=mode), x), x).tolist() == quarters
    x = np.array([-1, -2, -2, 0, 1, 1, 5, 6], np.int8).reshape(1, 4, 2, 1)
    average = built(lambda ifm: ethosu.pooling(ifm, [], "AVG", 1, 0, 1, 0, (1, 2), 1, rounding_mode=mode), x)
    assert run(average, x).ravel().tolist() == halves


def conv(x, weight=FILTERS, **more):
    return ethosu.conv2d(x, weight, records([0] * len(weight), 1, 0), [], 1, 0, 0, 1, 0, None, None, **more)


def binary(x, kind, other=OTHER, scale=1, **more):
    return ethosu.binary_elementwise(x, other, [], kind, scale, 0, 1, 0, 1, 0, 0, 0, **more)


def pool(x, kind, kernel, **more):
    return ethosu.pooling(x, [], kind, 1, 0, 1, 0, kernel, None, **more)


WORDS = np.ones((1, 1, 1, 19), np.int32)


@pytest.mark.parametrize(
    ("x", "build", "complaint"),
    [
        (X, lambda x: conv(x, strides=(4, 1)), "strides is .4, 1."),
        (X, lambda x: conv(x, dilation=(3, 1)), "dilation is"),
        (X, lambda x: conv(x, padding=(32, 0, 0, 0)), "31 at most"),
        (X, lambda x: conv(x, numbers(2, 65, 1, 19)), "height of 64"),
        (X, lambda x: conv(x, numbers(2, 1, 1, 18)), "does not hold 18 channels"),
        (X, lambda x: conv(x, FILTERS.astype(np.int16)), "weight is i16"),
        (numbers(1, 2, 1, 40000), lambda x: conv(x, np.full((1, 2, 1, 40000), 127, np.int8)), "add up to more"),
        (numbers(2, 4, 6, 19), conv, r"\[1, H, W, C\]"),
        (WORDS, conv, "ifm is i32"),
        (X.astype(np.float32), lambda x: ethosu.identity(x, []), "ifm is f32"),
        (numbers(65537), lambda x: ethosu.identity(x, []), "size 65537"),
        (X, lambda x: ethosu.identity(x, [], ifm_zero_point=128), "zero point 128"),
        (X, lambda x: ethosu.identity(x, [], ofm_scale=0), "must be positive"),
        (X, lambda x: ethosu.identity(x, [], rescale=(1, 64)), "shift 64"),
        (X, lambda x: ethosu.identity(x, TABLE), "lut must be empty"),
        (X, lambda x: ethosu.identity(x, TABLE[1:], activation="LUT"), r"must be i8\[256\]"),
        (X, lambda x: ethosu.identity(x, [], activation="CLIP", clip_min=1), "cannot be clipped"),
        (X, lambda x: ethosu.identity(x, [], activation="TANH"), "needs an ofm of i16"),
        (X, lambda x: ethosu.identity(x, [], rounding_mode="EVEN"), "TFL or NATURAL or TRUNCATE"),
        (X, lambda x: ethosu.identity(x, [], ofm_strides=(1, 1, 2, 3)), "dense array"),
        (X, lambda x: pool(x, "AVG", (9, 2), padding=(3, 0, 3, 0)), "8 by 8"),
        (X, lambda x: pool(x, "MAX", (257, 1)), "height of 256"),
        (X, lambda x: pool(x, "MAX", (1, 1), rescale=(1, 1)), "can rescale"),
        (OTHER, lambda x: binary(x, "ADD", X), "does not broadcast"),
        (X, lambda x: binary(x, "SHL"), "ifm is i8"),
        (X, lambda x: binary(x, "MIN", scale=2), "cannot rescale"),
        (WORDS, lambda x: binary(x, "MUL", WORDS, rescale=(3, 1)), "only scaling is a shift"),
        (X, lambda x: ethosu.unary_elementwise(x, [], "CLZ", 1, 0, 1, 0, 19), "must be i32"),
    ],
)
def test_the_verifier_refuses_what_the_hardware_cannot_do(x, build, complaint):
    with pytest.raises(regraft.Error, match=complaint):
        built(build, x)
