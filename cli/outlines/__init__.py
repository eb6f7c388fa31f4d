"""The commands that score outlines and analyse their scores."""
