from owl_ros.vision.extractor import CameraFrame


def extract(extractor, pixels, stamp, camera):
    """The regions of a camera's next key frame."""
    [regions] = extractor.extract([CameraFrame(pixels, stamp, camera)])
    return regions
