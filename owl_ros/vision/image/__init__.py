"""Image utilities that involve no network: decoding, resizing, boxes, sharpness and depth."""
