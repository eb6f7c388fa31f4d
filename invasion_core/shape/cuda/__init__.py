"""Scoring on an NVIDIA GPU. Only `invasion_core.shape.device` imports this, once it has found one."""
