"""Piper voices (VITS) on ONNX Runtime, spoken a window at a time."""
