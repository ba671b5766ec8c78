"""The OMEGA neural core. It needs the extra `core`, and the main job never imports it."""
