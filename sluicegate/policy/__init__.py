"""Rule models, loading, presets and the pure `decide`."""
