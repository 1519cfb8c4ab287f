"""The tests whose oracle is TensorFlow. They run in an environment of their own, .venv-tf."""

import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
pytest.register_assert_rewrite("helpers")
