"""Class names as text: the built-in words, their embeddings, and suggested names."""
