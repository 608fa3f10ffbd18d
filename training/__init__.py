"""Makes the shipped weights: ``python -m training`` the prior's, ``training.count`` the count's."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # the exporter may import ONNX Runtime
