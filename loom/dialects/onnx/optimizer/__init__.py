"""An optimizer for ONNX models, made of ordinary Loom rules."""

from loom.dialects.onnx.optimizer._optimize import RULES, Optimized, optimize

__all__ = ["RULES", "Optimized", "optimize"]
