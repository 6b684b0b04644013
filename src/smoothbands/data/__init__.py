"""The checked, standardised rows, and the way back to the caller's units and words."""
