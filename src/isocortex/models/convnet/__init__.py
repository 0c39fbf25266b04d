"""Small convolutional networks: trained on firing rates, and then run in spikes."""
