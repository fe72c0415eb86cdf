"""From a pipeline's detections on whole frames to the protocol's numbers."""
