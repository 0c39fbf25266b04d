"""Train the reader's attractors on lines set in many fonts: `python -m isocortex.models.reader.training`."""
