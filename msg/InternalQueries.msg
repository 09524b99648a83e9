# Private: classifier to extractor. What an open-vocabulary network is to find.
string[] classes
string[] never_learn
float64 threshold
float64 min_score
