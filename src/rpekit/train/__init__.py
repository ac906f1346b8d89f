"""Networks and their training. The only package that imports torch."""

from rpekit.errors import needs_extra

with needs_extra("train"):
    import onnx  # noqa: F401
    import torch  # noqa: F401
