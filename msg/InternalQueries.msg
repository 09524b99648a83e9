# Private: classifier to extractor. What a detector is asked to find.
string[] classes  # The known classes, in the order of their scores
string[] never_learn  # The classes whose regions must not be stored
float64 threshold  # The raw score that a known box needs. 0: min_score decides
float64 min_score  # The lowest calibrated score that is wanted. 0: the profile's
