"""OWL-ViT, the open-vocabulary detector of the built-in objects profiles."""
