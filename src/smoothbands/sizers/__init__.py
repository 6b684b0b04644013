"""SiZer maps."""
