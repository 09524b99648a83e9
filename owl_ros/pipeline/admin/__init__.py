"""An operator's changes to the learned classes: rename, merge, forget, teach, import, migrate."""
