import numpy as np

from owl_ros.vision.image.pictures import annotate


def drawn(caption, box=(0, 0, 200, 100)):
    return annotate(np.zeros((100, 200, 3), np.uint8), np.array([box]), np.array([2]), [caption])


def test_every_character_of_a_name_is_drawn_as_itself():
    captions = ["Küche 杯", "Küche 碗", "Kuche 杯", "Küche ?", "Küche \ue000", "<script>", "=1+1"]
    captions += [f"杯 {letter}" for letter in "łąężğşıİΩЖ한"]

    assert len({drawn(caption).tobytes() for caption in captions}) == len(captions)


def test_a_caption_that_would_run_off_the_picture_starts_inside_it():
    assert drawn("long " * 20, (150, 90, 80, 80))[:88, :10].any()
