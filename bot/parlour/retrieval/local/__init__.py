"""Makes embeddings on this machine's CPU, with ONNX Runtime."""
