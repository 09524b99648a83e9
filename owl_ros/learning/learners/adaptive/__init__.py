"""`adaptive`, the default learner: a nearest-mean classifier that keeps revising its classes.

Classifying
    learner: the discovered classes' means, and the nearest one for an embedding.
    fitted, with_head: the two ways to weigh that against the known classes.
Discovering
    policy: one round of learning, which runs the next four.
    reclustering: for independent sightings, such as photos.
    track_association: for the tracks of a video.
    object_association: for the objects of a map.
    lifecycle: creates, merges and retires the classes that those three propose.
Calibrating, in `owl fit`
    whitening, pseudo_unknowns, hard_examples.

`constants` holds every threshold, and `geometry` the statistics of a group of embeddings.
"""
