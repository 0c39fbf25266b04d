"""Working models, written in the public model languages."""
