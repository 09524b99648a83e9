"""The learning loop that turns sightings into classes, whichever learner is used."""
