import cv2
import pytest

from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.regions import Queries
from support.stage import CLASSES, scene


@pytest.mark.parametrize(("sigma", "is_clear"), [(0.1, True), (12, False)])
def test_a_blurred_object_before_a_sharp_background_is_not_learned(stage_profile, sigma, is_clear):
    pixels = scene(gear=(200, 120, 200, 200))
    pixels[170:270, 250:350] = 200
    extractor = open_extractor(stage_profile, ExtractorSettings())
    extractor.queries = Queries(CLASSES, (), 0.05)
    outputs = extractor.run(pixels)
    pixels[110:330, 190:410] = cv2.GaussianBlur(pixels, (0, 0), sigma)[110:330, 190:410]

    assert extractor.regions(CameraFrame(pixels), outputs).is_clear.tolist() == [is_clear]
