import numpy as np
import tensorflow as tf

from tensorflow_oracle import run_tflite, tflite_ops


def test_this_build_of_tensorflow_runs_flex_operators():
    function = tf.function(lambda x: tf.math.erf(x), autograph=False).get_concrete_function(tf.TensorSpec([1]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.SELECT_TF_OPS]
    model = converter.convert()
    assert tflite_ops(model) == ["FlexErf", "FlexIdentity"]
    (result,) = run_tflite(model, {"x": np.ones(1, np.float32)}).values()
    np.testing.assert_allclose(result, [0.8427008])
