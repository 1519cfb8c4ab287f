"""Lowering with a target of one's own. The shipped one is tested in tests/tensorflow."""

from helpers import assert_same_results, noise, parse_onnx, regraft_error, regraft_json, save

MODEL = parse_onnx(
    """(float[2, 3] x) => (float[2, 3] y) {
        a = Neg(x)
        b = Relu(a)
        c = Erf(b)
        d = Abs(c)
        y = Sub(d, b)
    }"""
)
TARGET = """
def is_small(x):
  let n = size(x)
  where n <= LIMIT else "{n} elements are too many"
  => true

composite npu.negative_part: Relu(Neg(x)) => Max(Mul(x, -1), 0)
composite npu.abs: Abs(x) where is_small(x) => Max(x, Mul(x, -1))
composite npu.sub: Sub(a, b) => Add(a, Mul(b, -1))
composite npu.erf: Erf(x) => Cast(x, to = "i32")
"""


def legalize(folder, target):
    source, result = save(MODEL, folder / "in.onnx"), folder / "out.onnx"
    report = regraft_json("legalize", source, "--target", save(target, folder / "npu.rules"), "-o", result)
    assert_same_results(source, result, [{"x": noise(2, 3)}])
    return report, {each["op"]: each["reason"] for each in report["unsupported"]}


def test_composites_are_lowered_in_the_regions_that_partition_finds(tmp_path):
    report, reasons = legalize(tmp_path, TARGET.replace("LIMIT", "6"))
    assert report["applied"] == {"npu.negative_part": 1, "npu.abs": 1, "npu.sub": 1}
    assert [(each["nodes"], each["inputs"]) for each in report["regions"]] == [
        (["a", "b"], ["x"]),
        (["d", "y"], ["c", "b"]),
    ]
    assert reasons == {"Erf": "npu.erf matches, but the replacement would put i32[2, 3] for f32[2, 3]"}
    partitioned = regraft_json("partition", tmp_path / "in.onnx", "--target", tmp_path / "npu.rules")
    assert (partitioned["regions"], partitioned["unsupported"]) == (report["regions"], report["unsupported"])


def test_a_condition_takes_the_reason_of_its_definition(tmp_path):
    assert legalize(tmp_path, TARGET.replace("LIMIT", "5"))[1]["Abs"] == "6 elements are too many"


def test_tagged_rules_run_before_and_after(tmp_path):
    report, reasons = legalize(
        tmp_path,
        """
        rule unrelated: Erf(x) => x
        rule spell_neg [before_partition]: Neg(x) => Mul(x, -1)
        composite npu.negate: Mul(x, -1) => Div(x, -1)
        composite npu.abs: Abs(_)
        rule tidy [after_lowering]: Div(x, -1) => Sub(0, x)
        """,
    )
    assert report["applied"] == {"spell_neg": 1, "npu.negate": 1, "tidy": 1}
    assert reasons["Abs"] == "npu.abs matches, but it has no lowering"


def test_targets_that_cannot_lower_are_refused(tmp_path):
    def error(target):
        source, rules = save(MODEL, tmp_path / "in.onnx"), save(target, tmp_path / "npu.rules")
        return regraft_error("legalize", source, "--target", rules, "-o", tmp_path / "out.onnx")

    assert "no composite of the target has a lowering" in error("composite npu.abs: Abs(_)")
    assert "several roots cannot have a lowering" in error("composite npu.both: Abs(x), Neg(x) => x, x")
