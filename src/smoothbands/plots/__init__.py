"""Scenes of results that are computed elsewhere, drawn as figures or as a report."""
