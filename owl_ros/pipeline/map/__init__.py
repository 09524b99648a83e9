"""The object map's part in the pipeline: geometry for the extractor, and search for users."""
