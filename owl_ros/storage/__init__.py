"""The files that owl_ros keeps: profiles, state files, exports and caches. None holds a pickle."""
